// Everything that a session owns, in the order of its making. It goes in the opposite order.
#pragma once

#include <future>

#include "runtime/cuda/state_blocks.hpp"
#include "runtime/memory/heap.hpp"
#include "runtime/memory/local_buffers.hpp"
#include "runtime/network/network.hpp"
#include "runtime/teams/teams.hpp"

namespace heddle::runtime {

class Resources {
 public:
  /// Collective. Throws SharedError.
  Resources(Job& job, const HostCollective& world);
  ~Resources();
  Resources(const Resources&) = delete;
  Resources& operator=(const Resources&) = delete;

  /// In place of the destructor, ends all that runs or that uses the job. The memory stays.
  void stop();

  Job& job;
  const Gpu gpu;
  const JobLayout layout;
  const AddressSpace address_space;
  HeapMemory heap_memory;
  Heap heap;
  Routes routes;
  network::Meetings meetings;
  Teams teams;
  LocalBuffers local_buffers;
  std::optional<network::Network> network;  ///< only if some pair of PEs needs it
  abi::State state{};

 private:
  void start_network(const HostCollective& world);
  void describe_to_device();
  void quiet();

  std::optional<Mirror> network_mirror_;
  Owned<CUdeviceptr, free_device_memory> trace_log_;
  std::optional<state_blocks::Publication> publication_;
  std::future<void> placement_check_;
};

}  // namespace heddle::runtime
