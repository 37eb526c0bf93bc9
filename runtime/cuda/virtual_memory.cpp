#include "runtime/cuda/virtual_memory.hpp"

#include "bootstrap/control/host_collective.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {

void release_handle(const CUmemGenericAllocationHandle& handle) { HEDDLE_CU_UNDO(MemRelease, handle); }
void free_addresses(const AddressRange& range) { HEDDLE_CU_UNDO(MemAddressFree, range.start, range.bytes); }
void unmap(const AddressRange& range) { HEDDLE_CU_UNDO(MemUnmap, range.start, range.bytes); }

CUmemAllocationProp memory_properties(CUdevice device, HandleType type) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = type;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  int for_adapters = 0;
  HEDDLE_CU(DeviceGetAttribute, &for_adapters, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
            device);
  properties.allocFlags.gpuDirectRDMACapable = for_adapters != 0 ? 1 : 0;
  return properties;
}

Handle create_memory(CUdevice device, HandleType type, uint64_t bytes) {
  const CUmemAllocationProp properties = memory_properties(device, type);
  CUmemGenericAllocationHandle handle{};
  HEDDLE_CU(MemCreate, &handle, bytes, &properties, 0);
  return Handle(handle);
}

Reservation reserve_addresses(uint64_t bytes) {
  CUdeviceptr start{};
  const CUresult result = driver().MemAddressReserve(&start, bytes, kSpanAlignment, 0, 0);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw Error(Status::out_of_memory, "cuMemAddressReserve found no room for " +
                                           std::to_string(bytes >> 30) +
                                           " GiB of addresses. Lower HEDDLE_HEAP_LIMIT, or raise ulimit -v.");
  }
  check(result, "cuMemAddressReserve");
  return Reservation({start, bytes});
}

Mapping map(const Handle& handle, AddressRange range, CUdevice device) {
  HEDDLE_CU(MemMap, range.start, range.bytes, 0, *handle, 0);
  Mapping mapping(range);
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  HEDDLE_CU(MemSetAccess, range.start, range.bytes, &access, 1);
  return mapping;
}

Shareable export_handle(const Handle& handle, HandleType type) {
  Shareable shareable;
  shareable.type = type;
  if (type == CU_MEM_HANDLE_TYPE_FABRIC) {
    HEDDLE_CU(MemExportToShareableHandle, &shareable.fabric, *handle, type, 0);
  } else if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
    int fd = -1;
    HEDDLE_CU(MemExportToShareableHandle, &fd, *handle, type, 0);
    shareable.descriptor = Descriptor(fd);
  }
  return shareable;
}

Handle import_handle(const Shareable& shareable) {
  if (!shareable) throw Error(Status::not_supported, "a peer's memory cannot be shared with this process.");
  CUmemFabricHandle fabric = shareable.fabric;
  void* source = &fabric;
  if (shareable.descriptor) source = as_pointer(static_cast<CUdeviceptr>(shareable.descriptor.get()));
  CUmemGenericAllocationHandle handle{};
  HEDDLE_CU(MemImportFromShareableHandle, &handle, source, shareable.type);
  return Handle(handle);
}

std::vector<Shareable> exchange_handles(const HostCollective& collective, HandleType type,
                                        const std::function<const Handle*()>& offer) {
  Shareable mine;
  const auto fabric_handles = collective.gather_bytes([&] {
    const Handle* handle = offer();
    if (handle != nullptr && collective.size() > 1) mine = export_handle(*handle, type);
    const size_t bytes = mine.type == CU_MEM_HANDLE_TYPE_FABRIC ? sizeof mine.fabric : 0;
    return std::string(reinterpret_cast<const char*>(&mine.fabric), bytes);
  });
  std::vector<Descriptor> descriptors(collective.size());
  if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
    // Only the member that has no room for a descriptor notices that it is lost.
    collective.together([&] { descriptors = collective.share_descriptor(mine.descriptor.get()); });
  }

  std::vector<Shareable> offers(collective.size());
  for (int rank = 0; rank < collective.size(); ++rank) {
    if (rank == collective.rank() || (!descriptors[rank] && fabric_handles[rank].empty())) continue;
    offers[rank].type = type;
    offers[rank].descriptor = std::move(descriptors[rank]);
    fabric_handles[rank].copy(reinterpret_cast<char*>(&offers[rank].fabric), sizeof(CUmemFabricHandle));
  }
  return offers;
}

}  // namespace heddle::runtime
