#include "runtime/memory/endpoints.hpp"

#include <algorithm>
#include <thread>

#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {
namespace {

constexpr auto kFabricHandle = CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC;

void refuse_if(bool refused, const std::string& why) {
  if (refused) throw Error(Status::not_supported, why);
}

EndpointIds reserve_ids(uint32_t count) {
  uint32_t first = 0;
  HEDDLE_CU(LogicalEndpointIdReserve, &first, count);
  return EndpointIds({first, count});
}

Endpoint create(uint32_t id, CUlogicalEndpointProp properties, const JobLayout& layout) {
  properties.size = layout.endpoint_bytes;
  properties.ipcHandleTypes = kFabricHandle;
  properties.flags =
      layout.counted_endpoints ? CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS : CU_LOGICAL_ENDPOINT_FLAG_NONE;
  HEDDLE_CU(LogicalEndpointCreate, id, &properties);
  return Endpoint(id);
}

CUlogicalEndpointFabricHandle export_endpoint(uint32_t id) {
  CUlogicalEndpointFabricHandle handle{};
  HEDDLE_CU(LogicalEndpointExport, &handle, id, kFabricHandle);
  return handle;
}

Endpoint import_endpoint(uint32_t id, const CUlogicalEndpointFabricHandle& handle) {
  HEDDLE_CU(LogicalEndpointImport, id, &handle, kFabricHandle);
  return Endpoint(id);
}

void wait_until_ready(uint32_t id) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  for (;; std::this_thread::sleep_for(100us)) {
    int ready = 0;
    HEDDLE_CU(LogicalEndpointQuery, id, 1, &ready);
    if (ready != 0) return;
    refuse_if(std::chrono::steady_clock::now() > deadline,
              "a logical endpoint was not ready after 20 s. Check that the IMEX daemon runs on every node.");
  }
}

Mirror::Target target(const char* kind, uint32_t id, CUdevice device, const JobLayout& layout,
                      bool essential) {
  return {kind,
          [=](uint64_t offset, const Handle& memory, uint64_t memory_offset, uint64_t bytes) {
            HEDDLE_CU(LogicalEndpointBindMem, id, device, offset, *memory, memory_offset, bytes, 0);
          },
          [=](uint64_t offset, uint64_t bytes) {
            HEDDLE_CU_UNDO(LogicalEndpointUnbind, id, device, offset, bytes);
          },
          layout.endpoint_bytes, essential};
}

}  // namespace

void release_endpoint_ids(const EndpointRange& ids) {
  HEDDLE_CU_UNDO(LogicalEndpointIdRelease, ids.first, ids.count);
}
void destroy_endpoint(const uint32_t& id) { HEDDLE_CU_UNDO(LogicalEndpointDestroy, id); }

UnicastEndpoints::UnicastEndpoints(const HostCollective& world, const Gpu& gpu, const JobLayout& layout,
                                   const AddressSpace& address_space, HeapMemory& heap_memory) {
  const int me = world.rank();
  const auto handles = world.gather<CUlogicalEndpointFabricHandle>([&] {
    refuse_if(!gpu.capabilities().no_endpoints.empty(), gpu.capabilities().no_endpoints);
    refuse_if(address_space.handle_type() != CU_MEM_HANDLE_TYPE_FABRIC,
              "endpoints need fabric handles, which are not in use.");
    refuse_if(!layout.own_endpoint && layout.share_a_gpu(address_space.domain()),
              "PEs share a GPU, which cannot address its own endpoints. Give each PE its own GPU.");
    ids_ = reserve_ids(world.size());
    CUlogicalEndpointProp properties{};
    properties.type = CU_LOGICAL_ENDPOINT_TYPE_UNICAST;
    properties.unicast.device = gpu.device();
    endpoints_.push_back(create(first_id() + me, properties, layout));
    return export_endpoint(first_id() + me);
  });
  world.together([&] {
    for (const int pe : address_space.domain()) {
      if (pe != me) endpoints_.push_back(import_endpoint(first_id() + pe, handles[pe]));
    }
    for (const Endpoint& endpoint : endpoints_) wait_until_ready(*endpoint);
    const bool essential =
        !std::ranges::all_of(address_space.domain(), [&](int pe) { return address_space.maps(pe); });
    mirror_.emplace(heap_memory, address_space.domain(),
                    target("set of endpoints", first_id() + me, gpu.device(), layout, essential));
    mirror_->catch_up();
  });
}

MulticastEndpoint::MulticastEndpoint(const HostCollective& collective, const Gpu& gpu,
                                     const JobLayout& layout, HeapMemory& heap_memory) {
  const bool creator = collective.rank() == 0;
  const auto handles = collective.gather<CUlogicalEndpointFabricHandle>([&] {
    refuse_if(!gpu.capabilities().no_multicast_endpoints.empty(), gpu.capabilities().no_multicast_endpoints);
    ids_ = reserve_ids(1);
    if (!creator) return CUlogicalEndpointFabricHandle{};
    CUlogicalEndpointProp properties{};
    properties.type = CU_LOGICAL_ENDPOINT_TYPE_MULTICAST;
    properties.multicast.numDevices = collective.size();
    endpoint_ = create(ids_->first, properties, layout);
    return export_endpoint(id());
  });
  // It becomes ready only when every device is added, so all must know that it was before they wait.
  collective.together([&] {
    if (!creator) endpoint_ = import_endpoint(ids_->first, handles.front());
    HEDDLE_CU(LogicalEndpointAddDevice, id(), gpu.device());
  });
  collective.together([&] {
    wait_until_ready(id());
    mirror_.emplace(heap_memory, collective.members(),
                    target("multicast endpoint", id(), gpu.device(), layout, false));
    mirror_->catch_up();
  });
}

}  // namespace heddle::runtime
