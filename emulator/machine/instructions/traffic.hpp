// The bytes that one block has moved between devices. They join the process's totals when it ends.
#pragma once

#include <array>
#include <cstdint>
#include <heddle_emulator/inspection.hpp>

#include "emulator/machine/model.hpp"

namespace heddle::emulator::machine {

/// How data flows, as seen from the issuing device: to or from another device, or between that one and the
/// switch.
enum class Flow : uint8_t { to_peer, from_peer, switch_to_device, device_to_switch };

class TrafficCounts {
 public:
  void add(Path path, bool strong, Flow flow, int device, uint64_t bytes) {
    counts_[device][static_cast<size_t>(path)][strong ? 1 : 0][static_cast<size_t>(flow)] += bytes;
    empty_ = false;
  }
  void publish(int issuer);

 private:
  static constexpr size_t kPaths = 4;
  static constexpr size_t kFlows = 4;
  using PerDevice = std::array<std::array<std::array<uint64_t, kFlows>, 2>, kPaths>;

  std::array<PerDevice, kMaxDevices> counts_{};
  bool empty_ = true;
};

}  // namespace heddle::emulator::machine
