// Which machine is emulated, from HEDDLE_EMULATE and its companions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace heddle::emulator::machine {

inline constexpr int kMaxDevices = 128;
/// Of allocations, mappings and bindings alike.
inline constexpr size_t kGranularity = size_t{2} << 20;

struct Model {
  const char* name;
  bool multicast;
  bool fabric;  ///< fabric handles and logical endpoints
  bool own_endpoint;
  bool peer_atomics;
  bool gpudirect;
  int driver_version;
  int devices;
  int multicast_slots;
  uint64_t memory_bytes;  ///< per device and process
  int pe;                 ///< this process's rank as its launcher gives it
};

const Model& model();

/// `text` in lower case, without the spaces around it.
std::string normalized(std::string_view text);

}  // namespace heddle::emulator::machine
