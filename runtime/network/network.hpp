// The host side of the network route, as the rest of the runtime sees it.
#pragma once

#include <heddle/abi/state.hpp>
#include <memory>
#include <string>

#include "bootstrap/control/control_plane.hpp"
#include "runtime/diagnosis/host_activity.hpp"
#include "runtime/network/meetings.hpp"

namespace heddle::runtime::network {

/// Owns the ring and the proxy thread. Made on all PEs or on none, with the GPU's context current.
class Network {
 public:
  /// Collective over the world. `local` and `span` are this PE's span, and `gpu` is its PCI bus id.
  /// If any PE fails, all throw SharedError. `host` is told of long waits.
  Network(bootstrap::ControlPlane& control, diagnosis::HostActivity& host, Meetings& meetings, char* local,
          uint64_t span, const std::string& gpu);
  ~Network();

  /// For abi::State::network.
  [[nodiscard]] abi::Network* device_state() const;

  /// Returns once all that kernels have posted so far is complete. Call it before the host barrier that
  /// precedes freeing or unmapping anything.
  void quiet();
  /// Collective: a quiet and a barrier, after which the proxy has stopped. Without it, the destructor stops
  /// the proxy at once.
  void close();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace heddle::runtime::network
