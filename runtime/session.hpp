// The running job as host calls see it. Whatever fails throws heddle::Error.
#pragma once

#include <cstddef>
#include <heddle/abi/state.hpp>
#include <memory>

#include "runtime/teams/stream_share.hpp"

struct CUstream_st;

namespace heddle {
class HostCollective;
}

namespace heddle::runtime {

class Job;
class Resources;
class Session;
struct Settings;

/// The runtime's only calls up into the host library, which has the kernels and the CUDA runtime.
struct SessionHooks {
  /// Runs at the end of every init, once the state blocks are filled. If it throws, init fails on all PEs.
  void (*start)(Session&);
  /// Runs before every tear-down, even one after `start` threw.
  void (*stop)() noexcept;
};

/// Exists from the end of init to the last finalize.
class Session {
 public:
  /// Collective.
  Session(Job& job, const HostCollective& world, const SessionHooks& hooks);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// The host's copy of what kernels read. Its pointers are device addresses.
  [[nodiscard]] const abi::State& state() const;
  /// The host's copy of a team. Throws unless this PE is a member.
  [[nodiscard]] const abi::TeamState& team(int handle) const;
  [[nodiscard]] const StreamShare& stream_share(int handle) const;
  [[nodiscard]] const Settings& settings() const;
  /// The world PE of a member. Throws if the team has no such rank.
  [[nodiscard]] int pe_of(int handle, int rank) const;

  /// The private, non-blocking stream of the plain host calls.
  [[nodiscard]] CUstream_st* stream() const;
  void synchronize_stream() const;

  /// The abi::Reach bits of a PE.
  [[nodiscard]] uint8_t reach(int pe) const;
  [[nodiscard]] bool in_heap(const void* address, size_t bytes) const;
  /// The peer's copy, or null if the peer is not mapped or the address is outside the heap.
  [[nodiscard]] void* peer_pointer(const void* address, int pe) const;
  /// The team's multicast address for a range, or null if its multicast object does not cover that.
  [[nodiscard]] void* multicast_pointer(int handle, const void* address, size_t bytes) const;

  void check_pe(int pe) const;
  /// `argument` names the parameter in the message. An empty range always passes.
  void check_heap_range(const char* argument, const void* address, size_t count,
                        size_t element_bytes = 1) const;

  /// For arrays of a garbage collector's, which may outlive the session: its memory is never unmapped.
  void keep_memory() { keeps_memory_ = true; }

  /// Heap, teams and the rest; see resources.hpp.
  [[nodiscard]] Resources& resources() const { return *resources_; }

 private:
  std::unique_ptr<Resources> resources_;
  SessionHooks hooks_;
  bool keeps_memory_ = false;
};

}  // namespace heddle::runtime
