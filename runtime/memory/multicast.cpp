#include "runtime/memory/multicast.hpp"

#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {

MulticastObject::MulticastObject(const HostCollective& collective, const Gpu& gpu, const JobLayout& layout,
                                 const AddressSpace& address_space, HeapMemory& heap_memory) {
  const CUdevice device = gpu.device();
  const bool creator = collective.rank() == 0;
  const auto offers = exchange_handles(collective, address_space.handle_type(), [&]() -> const Handle* {
    if (!gpu.capabilities().no_multicast.empty())
      throw Error(Status::not_supported, gpu.capabilities().no_multicast);
    if (!creator) return nullptr;
    const CUmulticastObjectProp properties{.numDevices = static_cast<unsigned>(collective.size()),
                                           .size = layout.span_bytes,
                                           .handleTypes = address_space.handle_type(),
                                           .flags = 0};
    CUmemGenericAllocationHandle created{};
    HEDDLE_CU(MulticastCreate, &created, &properties);
    object_ = Handle(created);
    return &object_;
  });

  // Mapping and binding block, with no timeout, until every device is added. So all must know that it was.
  collective.together([&] {
    if (!creator) object_ = import_handle(offers.front());
    HEDDLE_CU(MulticastAddDevice, *object_, device);
  });

  const auto bind = [this](uint64_t offset, const Handle& memory, uint64_t memory_offset, uint64_t bytes) {
    const CUresult result = driver().MulticastBindMem(*object_, offset, *memory, memory_offset, bytes, 0);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
      throw Error(
          Status::out_of_memory,
          "cuMulticastBindMem failed with CUDA_ERROR_OUT_OF_MEMORY, so the switch may have no multicast "
          "slots left. Destroy teams that are no longer needed.");
    }
    check(result, "cuMulticastBindMem");
  };
  const auto unbind = [this, device](uint64_t offset, uint64_t bytes) {
    HEDDLE_CU_UNDO(MulticastUnbind, *object_, device, offset, bytes);
  };
  collective.together([&] {
    addresses_ = reserve_addresses(layout.span_bytes);
    mapping_ = map(object_, *addresses_, device);
    mirror_.emplace(heap_memory, collective.members(),
                    Mirror::Target{"multicast object", bind, unbind, layout.span_bytes});
    mirror_->catch_up();
  });
}

}  // namespace heddle::runtime
