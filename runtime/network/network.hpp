// The host side of the network route, as the rest of the runtime sees it.
#pragma once

#include <heddle/abi/state.hpp>
#include <memory>
#include <string>

#include "bootstrap/control/control_plane.hpp"
#include "runtime/network/meetings.hpp"

namespace heddle::runtime::network {

/// What the network works with. All of it outlives the network.
struct NetworkSetup {
  bootstrap::ControlPlane& control;
  Meetings& meetings;
  char* local;  ///< this and the next: this PE's span
  uint64_t span;
  std::string gpu;  ///< its PCI bus id
  bool wants_gpudirect;
};

/// Owns the ring and the proxy thread. Made on all PEs or on none, with the GPU's context current.
class Network {
 public:
  /// Collective over the world. If any PE fails, all throw SharedError.
  explicit Network(const NetworkSetup& setup);
  ~Network();

  /// These two are for abi::State.
  [[nodiscard]] abi::Network* device_state() const;
  [[nodiscard]] abi::Ring* ring() const;

  /// Whether every PE's adapters can access its heap. The next three need that, and take offsets in the span.
  [[nodiscard]] bool has_rma() const;
  void register_chunk(uint64_t offset, uint64_t bytes);
  void unregister_chunk(uint64_t offset);
  /// Lets kernels make direct moves below it, where all PEs have registered.
  void publish_direct_end(uint64_t offset);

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
