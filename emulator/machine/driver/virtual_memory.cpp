// The driver's virtual memory management: allocations, their handles, and mappings.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <span>

#include "emulator/execution.hpp"
#include "emulator/machine.hpp"
#include "emulator/machine/driver/call.hpp"
#include "emulator/machine/driver/handles.hpp"
#include "emulator/machine/memory/address_space.hpp"

namespace heddle::emulator::machine {
namespace {

std::map<CUmemGenericAllocationHandle, std::shared_ptr<Object>>& handles() {
  static auto* const table = new std::map<CUmemGenericAllocationHandle, std::shared_ptr<Object>>;
  return *table;
}

bool is_fabric(unsigned long long types) { return (types & CU_MEM_HANDLE_TYPE_FABRIC) != 0; }

Call call_with(const char* name, const CUmemAllocationProp* properties) {
  if (properties == nullptr) return {name};
  return {name, properties->location.id, is_fabric(properties->requestedHandleTypes)};
}

void check_location(const CUmemLocation& location) {
  fail_unless(location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
  require_device(location.id);
}

void check_properties(const CUmemAllocationProp* properties) {
  require(properties != nullptr && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED,
          "the allocation type must be CU_MEM_ALLOCATION_TYPE_PINNED");
  check_location(properties->location);
  require(properties->allocFlags.gpuDirectRDMACapable == 0 || model().gpudirect,
          "the device has no GPUDirect RDMA");
}

int descriptor_holding(const Ticket& ticket) {
  const int descriptor = memfd_create("heddle-emulator-handle", MFD_CLOEXEC);
  fail_unless(descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  if (write(descriptor, &ticket, sizeof ticket) == sizeof ticket) return descriptor;
  close(descriptor);
  throw Failure{CUDA_ERROR_OPERATING_SYSTEM, {}};
}

}  // namespace

CUmemGenericAllocationHandle new_handle(const std::shared_ptr<Object>& object) {
  static CUmemGenericAllocationHandle last = 0x1000;
  ++object->uses().handles;
  handles()[++last] = object;
  return last;
}

std::shared_ptr<Object> object_of(CUmemGenericAllocationHandle handle) {
  const auto found = handles().find(handle);
  require(found != handles().end(), "handle ", handle, " was never given out, or has been released");
  return found->second;
}

void check_handle_types(unsigned long long types) {
  constexpr unsigned long long kKnown = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | CU_MEM_HANDLE_TYPE_FABRIC;
  fail_unless((types & ~kKnown) == 0, CUDA_ERROR_NOT_SUPPORTED);
  fail_unless(!is_fabric(types) || model().fabric,
              model().multicast ? CUDA_ERROR_NOT_PERMITTED : CUDA_ERROR_NOT_SUPPORTED);
}

void wait_for_team(CUmemGenericAllocationHandle handle) {
  for (;; usleep(200)) {
    const std::scoped_lock lock(driver_mutex());
    const std::shared_ptr<Object> object = object_of(handle);
    if (!object->complete()) continue;
    object->meet_members();
    return;
  }
}

std::pair<std::shared_ptr<Object>, uint64_t> memory_at(const void* address) {
  const Mapping* mapping = mapping_at(address);
  require(mapping != nullptr, "no memory from cuMemCreate is mapped at ", address);
  return {mapping->object, mapping->offset_of(address)};
}

}  // namespace heddle::emulator::machine

namespace heddle::emulator {

bool Resources::operator==(const Resources& other) const = default;

Resources resources() {
  Resources counts{};
  counts.plain_allocations = live_allocations();
  const std::scoped_lock lock(machine::driver_mutex());
  counts.handles = machine::handles().size();
  counts.reservations = machine::count_reservations();
  counts.mappings = machine::count_mappings();
  for (const auto& [handle, object] : machine::handles()) counts.bindings += object->bindings();
  for (const auto& bytes : machine::own_file().header().used_bytes) counts.device_bytes += bytes;
  machine::count_endpoints(counts);
  return counts;
}

}  // namespace heddle::emulator

using namespace heddle::emulator::machine;

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return unlocked_call({"cuMemGetInfo"}, [&] {
    fail_unless(current_device() >= 0, CUDA_ERROR_INVALID_CONTEXT);
    if (free != nullptr) *free = model().memory_bytes - own_file().header().used_bytes[current_device()];
    if (total != nullptr) *total = model().memory_bytes;
  });
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags /*option*/) {
  return unlocked_call(call_with("cuMemGetAllocationGranularity", properties), [&] {
    check_properties(properties);
    answer(granularity, kGranularity);
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return driver_call(call_with("cuMemCreate", properties), [&] {
    check_properties(properties);
    check_handle_types(properties->requestedHandleTypes);
    require(handle != nullptr && flags == 0, "the handle pointer is null or the flags are not 0");
    require(bytes > 0 && bytes % kGranularity == 0, "the size ", bytes, " is no multiple of ", kGranularity);
    *handle = new_handle(Object::create({.kind = ObjectKind::memory,
                                         .bytes = bytes,
                                         .handle_types = properties->requestedHandleTypes,
                                         .device = properties->location.id,
                                         .for_adapters = properties->allocFlags.gpuDirectRDMACapable != 0}));
  });
}

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget /*target*/,
                                    CUflushGPUDirectRDMAWritesScope /*scope*/) {
  return unlocked_call({"cuFlushGPUDirectRDMAWrites"}, [&] {
    require(model().gpudirect && current_device() >= 0, "no device with GPUDirect RDMA is current");
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return driver_call({"cuMemRelease"}, [&] {
    const std::shared_ptr<Object> object = object_of(handle);
    Object::Uses& uses = object->uses();
    require(object->bindings() == 0 || uses.handles > 1,
            "the multicast object still has memory bound. Call cuMulticastUnbind first");
    require(uses.bindings == 0 || uses.handles + uses.mappings > 1,
            "this would free memory that is still bound. Unbind it first");
    --uses.handles;
    handles().erase(handle);
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  return driver_call({"cuMemRetainAllocationHandle"}, [&] {
    // Callers ask this to learn whether the memory came from cuMemCreate, so "no" is not a broken rule.
    fail_unless(handle != nullptr && mapping_at(address) != nullptr, CUDA_ERROR_INVALID_VALUE);
    *handle = new_handle(memory_at(address).first);
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* out,
                                                CUmemGenericAllocationHandle handle) {
  return driver_call({"cuMemGetAllocationPropertiesFromHandle"}, [&] {
    const Properties properties = object_of(handle)->properties();
    require(properties.kind == ObjectKind::memory, "the handle is that of a multicast object");
    CUmemAllocationProp described{};
    described.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    described.requestedHandleTypes = static_cast<CUmemAllocationHandleType>(properties.handle_types);
    described.location = {CU_MEM_LOCATION_TYPE_DEVICE, properties.device};
    answer(out, described);
  });
}

CUresult cuMemExportToShareableHandle(void* out, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return driver_call({"cuMemExportToShareableHandle", -1, is_fabric(type)}, [&] {
    const std::shared_ptr<Object> object = object_of(handle);
    require(out != nullptr && flags == 0, "the result pointer is null or the flags are not 0");
    const bool single = type == CU_MEM_HANDLE_TYPE_FABRIC || type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    require(single && (object->properties().handle_types & type) != 0,
            "this handle type was not asked for when the object was created");
    const Ticket ticket = object->ticket();
    if (is_fabric(type)) {
      std::memcpy(out, &ticket, sizeof ticket);
    } else {
      *static_cast<int*>(out) = descriptor_holding(ticket);
    }
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shared,
                                        CUmemAllocationHandleType type) {
  return driver_call({"cuMemImportFromShareableHandle", -1, is_fabric(type)}, [&] {
    check_handle_types(type);
    require(handle != nullptr, "the handle pointer is null");
    Ticket ticket{};
    if (is_fabric(type)) {
      require(shared != nullptr, "the fabric handle is null");
      std::memcpy(&ticket, shared, sizeof ticket);
    } else {
      const auto descriptor = static_cast<int>(reinterpret_cast<intptr_t>(shared));
      require(pread(descriptor, &ticket, sizeof ticket, 0) == sizeof ticket, "descriptor ", descriptor,
              " is not an exported handle. Pass it between processes with SCM_RIGHTS, not as a number");
    }
    const std::shared_ptr<Object> object = Object::import(ticket);
    const ObjectKind kind = object->properties().kind;
    require(kind == ObjectKind::memory || kind == ObjectKind::multicast, "the handle is that of an endpoint");
    *handle = new_handle(object);
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  return driver_call({"cuMemAddressReserve"}, [&] {
    const auto page = static_cast<size_t>(getpagesize());
    require(address != nullptr && flags == 0, "the address pointer is null or the flags are not 0");
    require(bytes > 0 && (bytes | hint) % page == 0, "the size and the hint must be multiples of ", page);
    require((alignment & (alignment - 1)) == 0, "the alignment ", alignment, " is no power of two");
    *address = reinterpret_cast<CUdeviceptr>(reserve(bytes, alignment));
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return driver_call({"cuMemAddressFree"}, [&] { free_reservation(pointer(address), bytes); });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return unlocked_call({"cuMemMap"}, [&] {
    require(offset == 0 && flags == 0, "the offset and the flags must be 0");
    wait_for_team(handle);
    const std::scoped_lock lock(driver_mutex());
    map(pointer(address), bytes, object_of(handle));
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return driver_call({"cuMemUnmap"}, [&] { unmap(pointer(address), bytes); });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* grants, size_t count) {
  return driver_call({"cuMemSetAccess"}, [&] {
    require(grants != nullptr && count > 0, "no access descriptor is given");
    for (const CUmemAccessDesc& grant : std::span(grants, count)) {
      check_location(grant.location);
      set_access(pointer(address), bytes, grant.location.id, grant.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE,
                 grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
  });
}
