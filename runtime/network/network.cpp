#include "runtime/network/network.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/log.hpp"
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

/// The host cannot read a GPU's memory, but it can an emulated one's.
RmaMemory kind_of(char* memory) {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{memory, 1};
  return ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) == 1 ? RmaMemory::host : RmaMemory::gpu;
}

}  // namespace

struct Network::Parts {
  explicit Parts(bootstrap::ControlPlane& control) : control(control) {}

  void allocate() {
    host_memory = pin_memory(sizeof(Pinned));
    pinned = reinterpret_cast<Pinned*>(as_pointer(host_memory->start));
    CUdeviceptr memory = 0;
    HEDDLE_CU(MemAlloc, &memory, sizeof(abi::Network));
    device = decltype(device)(memory);
    CUstream created = nullptr;
    HEDDLE_CU(StreamCreate, &created, CU_STREAM_NON_BLOCKING);
    stream = decltype(stream)(created);
    pinned->ring.retired = abi::kFirstPosition;
    pinned->device_copy = {};
    copy(*device, as_address(&pinned->device_copy), sizeof(abi::Network));
  }

  void copy(CUdeviceptr to, CUdeviceptr from, size_t bytes) const {
    HEDDLE_CU(MemcpyAsync, to, from, bytes, *stream);
    HEDDLE_CU(StreamSynchronize, *stream);
  }

  [[nodiscard]] std::unique_lock<std::mutex> pause() {
    return proxy ? proxy->pause() : std::unique_lock<std::mutex>();
  }

  bootstrap::ControlPlane& control;
  PinnedMemory host_memory;
  Pinned* pinned = nullptr;
  Owned<CUdeviceptr, free_device_memory> device;
  Owned<CUstream, destroy_stream> stream;
  std::optional<Topology> topology;
  std::unique_ptr<Engine> engine;
  std::optional<DirectMoves> direct;
  std::optional<Proxy> proxy;
  bool has_rma = false;
  std::mutex copy_mutex;
};

Network::Network(const NetworkSetup& setup) : parts_(std::make_unique<Parts>(setup.control)) {
  bootstrap::ControlPlane& control = setup.control;
  const HostCollective world(control, control.world(), "nvshmem_init(), starting the network");
  // Beside the control plane's, UCX's TCP transport takes up to two sockets per peer.
  reserve_descriptors(6 * control.size());

  std::vector<std::string> addresses = world.gather_bytes([&] {
    parts_->allocate();
    parts_->topology = Topology::of_this_machine();
    parts_->engine = open_engine(*parts_->topology, setup.gpu,
                                 setup.wants_gpudirect ? kind_of(setup.local) : RmaMemory::none);
    return parts_->engine->address();
  });
  struct Offer {
    uint64_t token;
    bool has_rma;
  };
  const auto offers =
      world.gather<Offer>([&] { return Offer{bootstrap::random_secret()[0], parts_->engine->has_rma()}; });
  world.together([&] {
    parts_->engine->set_peers(std::move(addresses));
    Pinned& pinned = *parts_->pinned;
    parts_->direct.emplace(*parts_->engine, setup.local);
    parts_->proxy.emplace(ProxySetup{control, *parts_->engine, offers[0].token, setup.meetings,
                                     *parts_->direct, pinned.ring, pinned.staging, setup.local, setup.span,
                                     *parts_->topology, setup.gpu});
  });

  const auto lacking = std::ranges::find(offers, false, &Offer::has_rma);
  parts_->has_rma = lacking == offers.end();
  if (control.rank() != 0) return;
  log::info(parts_->has_rma ? "the network moves large puts and gets from heap to heap"
                            : "the network copies through host memory, since PE " +
                                  std::to_string(lacking - offers.begin()) + " has no GPUDirect RDMA");
}

bool Network::has_rma() const { return parts_->has_rma; }

void Network::register_chunk(uint64_t offset, uint64_t bytes) {
  const auto paused = parts_->pause();
  parts_->direct->add_chunk(offset, bytes);
}

void Network::unregister_chunk(uint64_t offset) {
  const auto paused = parts_->pause();
  parts_->direct->remove_chunk(offset);
}

void Network::publish_direct_end(uint64_t offset) {
  const std::lock_guard lock(parts_->copy_mutex);
  uint64_t& end = parts_->pinned->device_copy.direct_end;
  end = offset;
  parts_->copy(*parts_->device + offsetof(abi::Network, direct_end), as_address(&end), sizeof end);
}

Network::~Network() = default;

abi::Network* Network::device_state() const {
  return reinterpret_cast<abi::Network*>(as_pointer(*parts_->device));
}

void Network::quiet() {
  const std::lock_guard lock(parts_->copy_mutex);
  Pinned& pinned = *parts_->pinned;
  parts_->copy(as_address(&pinned.device_copy), *parts_->device, sizeof(abi::Network));
  while (!abi::has_reached(std::atomic_ref(pinned.ring.retired).load(std::memory_order_acquire),
                           pinned.device_copy.reserved)) {
    std::atomic_ref(pinned.ring.is_awaited).store(1, std::memory_order_relaxed);
    std::this_thread::sleep_for(20us);
  }
}

abi::Ring* Network::ring() const { return &parts_->pinned->ring; }

void Network::close() {
  if (!parts_->proxy) return;
  quiet();
  parts_->control.barrier(parts_->control.world(), "nvshmem_finalize()");
  parts_->proxy.reset();
}

}  // namespace heddle::runtime::network
