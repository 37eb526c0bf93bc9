// The driver's multicast objects.
#include "emulator/machine/driver/call.hpp"
#include "emulator/machine/driver/handles.hpp"

namespace heddle::emulator::machine {
namespace {

constexpr size_t kRecommendedGranularity = size_t{512} << 20;
constexpr uint64_t kMaxObjectBytes = uint64_t{4} << 40;

void check_properties(const CUmulticastObjectProp* properties) {
  fail_unless(model().multicast, CUDA_ERROR_NOT_SUPPORTED);
  require(properties != nullptr && properties->flags == 0,
          "the properties are null or their flags are not 0");
}

std::shared_ptr<Object> multicast_of(CUmemGenericAllocationHandle handle) {
  std::shared_ptr<Object> object = object_of(handle);
  require(object->properties().kind == ObjectKind::multicast, "the handle is not that of a multicast object");
  return object;
}

}  // namespace
}  // namespace heddle::emulator::machine

using namespace heddle::emulator::machine;

CUresult cuMulticastGetGranularity(size_t* granularity, const CUmulticastObjectProp* properties,
                                   CUmulticastGranularity_flags option) {
  return unlocked_call({"cuMulticastGetGranularity"}, [&] {
    check_properties(properties);
    answer(granularity, option == CU_MULTICAST_GRANULARITY_MINIMUM ? kGranularity : kRecommendedGranularity);
  });
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle* handle, const CUmulticastObjectProp* properties) {
  const bool fabric = properties != nullptr && (properties->handleTypes & CU_MEM_HANDLE_TYPE_FABRIC) != 0;
  return driver_call({"cuMulticastCreate", -1, fabric}, [&] {
    check_properties(properties);
    check_handle_types(properties->handleTypes);
    require(handle != nullptr, "the handle pointer is null");
    require(properties->numDevices >= 2 && properties->numDevices <= static_cast<unsigned>(model().devices),
            "numDevices is ", properties->numDevices, ", and must be from 2 to ", model().devices);
    require(properties->size > 0 && properties->size % kGranularity == 0, "the size ", properties->size,
            " is no multiple of ", kGranularity);
    fail_unless(properties->size <= kMaxObjectBytes, CUDA_ERROR_OUT_OF_MEMORY);
    *handle = new_handle(Object::create({.kind = ObjectKind::multicast,
                                         .bytes = properties->size,
                                         .handle_types = static_cast<unsigned>(properties->handleTypes),
                                         .team_size = static_cast<int>(properties->numDevices)}));
  });
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device) {
  return driver_call({"cuMulticastAddDevice", device}, [&] {
    require_device(device);
    multicast_of(handle)->add_device(device);
  });
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t offset,
                            CUmemGenericAllocationHandle memory_handle, size_t memory_offset, size_t bytes,
                            unsigned long long flags) {
  return unlocked_call({"cuMulticastBindMem"}, [&] {
    require(flags == 0, "the flags must be 0");
    wait_for_team(handle);
    const std::scoped_lock lock(driver_mutex());
    const std::shared_ptr<Object> memory = object_of(memory_handle);
    multicast_of(handle)->bind(memory->properties().device, offset, memory, memory_offset, bytes);
  });
}

CUresult cuMulticastBindAddr(CUmemGenericAllocationHandle handle, size_t offset, CUdeviceptr address,
                             size_t bytes, unsigned long long flags) {
  return unlocked_call({"cuMulticastBindAddr"}, [&] {
    require(flags == 0, "the flags must be 0");
    wait_for_team(handle);
    const std::scoped_lock lock(driver_mutex());
    const auto [memory, memory_offset] = memory_at(pointer(address));
    multicast_of(handle)->bind(memory->properties().device, offset, memory, memory_offset, bytes);
  });
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, size_t offset,
                           size_t bytes) {
  return driver_call({"cuMulticastUnbind", device},
                     [&] { multicast_of(handle)->unbind(device, offset, bytes, false); });
}
