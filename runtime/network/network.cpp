#include "runtime/network/network.hpp"

#include <mutex>

#include "base/process.hpp"
#include "bootstrap/control/host_collective.hpp"
#include "bootstrap/transport/secret.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/gpu.hpp"
#include "runtime/network/load_engine.hpp"
#include "runtime/network/proxy.hpp"

namespace heddle::runtime::network {
namespace {

using namespace std::chrono_literals;

struct Pinned {
  abi::Ring ring;
  alignas(256) char staging[kStagingBytes];
  abi::Network device_copy;  ///< on its way to or from the GPU
};

}  // namespace

struct Network::Parts {
  Parts(bootstrap::ControlPlane& control, diagnosis::HostActivity& activity)
      : control(control), activity(activity) {}

  void allocate() {
    host_memory = pin_memory(sizeof(Pinned));
    pinned = reinterpret_cast<Pinned*>(as_pointer(host_memory->start));
    CUdeviceptr memory = 0;
    HEDDLE_CU(MemAlloc, &memory, sizeof(abi::Network));
    device = decltype(device)(memory);
    CUstream created = nullptr;
    HEDDLE_CU(StreamCreate, &created, CU_STREAM_NON_BLOCKING);
    stream = decltype(stream)(created);
    pinned->device_copy = {0, &pinned->ring, 0, 0};
    copy_state(*device, as_address(&pinned->device_copy));
  }

  void copy_state(CUdeviceptr to, CUdeviceptr from) const {
    HEDDLE_CU(MemcpyAsync, to, from, sizeof(abi::Network), *stream);
    HEDDLE_CU(StreamSynchronize, *stream);
  }

  bootstrap::ControlPlane& control;
  diagnosis::HostActivity& activity;
  PinnedMemory host_memory;
  Pinned* pinned = nullptr;
  Owned<CUdeviceptr, free_device_memory> device;
  Owned<CUstream, destroy_stream> stream;
  std::optional<Topology> topology;
  std::unique_ptr<Engine> engine;
  std::optional<Proxy> proxy;
  std::mutex quiet_mutex;
};

Network::Network(bootstrap::ControlPlane& control, diagnosis::HostActivity& host, Meetings& meetings,
                 char* local, uint64_t span, const std::string& gpu)
    : parts_(std::make_unique<Parts>(control, host)) {
  const HostCollective world(control, control.world(), "nvshmem_init(), starting the network");
  // Beside the control plane's, UCX's TCP transport takes up to two sockets per peer.
  reserve_descriptors(6 * control.size());

  std::vector<std::string> addresses = world.gather_bytes([&] {
    parts_->allocate();
    parts_->topology = Topology::of_this_machine();
    parts_->engine = open_engine(*parts_->topology, gpu);
    return parts_->engine->address();
  });
  const uint64_t token = world.gather<uint64_t>([] { return bootstrap::random_secret()[0]; })[0];
  world.together([&] {
    parts_->engine->set_peers(std::move(addresses));
    Pinned& pinned = *parts_->pinned;
    parts_->proxy.emplace(ProxySetup{control, *parts_->engine, token, meetings, pinned.ring, pinned.staging,
                                     local, span, *parts_->topology, gpu});
  });
}

Network::~Network() = default;

abi::Network* Network::device_state() const {
  return reinterpret_cast<abi::Network*>(as_pointer(*parts_->device));
}

void Network::quiet() {
  const std::lock_guard lock(parts_->quiet_mutex);
  Pinned& pinned = *parts_->pinned;
  parts_->copy_state(as_address(&pinned.device_copy), *parts_->device);
  const auto since = std::chrono::steady_clock::now();
  while (std::atomic_ref(pinned.ring.retired).load(std::memory_order_acquire) < pinned.device_copy.reserved) {
    parts_->activity.note_network_wait(
        std::atomic_ref(pinned.ring.awaited_pe).load(std::memory_order_relaxed),
        std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - since));
    std::this_thread::sleep_for(20us);
  }
  parts_->activity.note_network_wait(-1, 0ms);
}

void Network::close() {
  if (!parts_->proxy) return;
  quiet();
  parts_->control.barrier(parts_->control.world(), "nvshmem_finalize()");
  parts_->proxy.reset();
}

}  // namespace heddle::runtime::network
