// All that the machine keeps for the block on the calling OS thread.
#pragma once

#include <array>
#include <heddle_emulator/thread_hooks.hpp>

#include "emulator/execution.hpp"
#include "emulator/machine/instructions/chains.hpp"
#include "emulator/machine/instructions/held_stores.hpp"
#include "emulator/machine/instructions/mbarriers.hpp"
#include "emulator/machine/instructions/traffic.hpp"
#include "emulator/machine/instructions/transfers.hpp"

namespace heddle::emulator::machine {

/// The lanes of one warp as they meet in a `fabric.try_pullred`.
struct WarpMeeting {
  std::array<uint64_t, 6> operands;
  int lanes;
  uint64_t round;
};

struct Block {
  static constexpr int kLoadsPerYield = 4096;
  static constexpr int kPollWeight = 16;

  int device = 0;
  int threads = 0;
  int loads_until_yield = kLoadsPerYield;
  Dice dice;
  HeldStores stores;
  TrafficCounts traffic;
  Chains chains;
  Mbarriers barriers;
  Transfers transfers{stores};
  std::array<WarpMeeting, kMaxThreadsPerBlock / kWarpSize> meetings{};

  /// By the running thread.
  void release() {
    chains.note_release();
    stores.release();
  }

  /// A loop around an atomic or a remote load may be a wait, and must not starve what it waits for.
  void count_load(int weight) {
    loads_until_yield -= weight;
    if (loads_until_yield > 0) return;
    loads_until_yield = kLoadsPerYield;
    yield();
  }
  void count_poll() { count_load(kPollWeight); }
};

/// Null outside kernels.
[[gnu::visibility("hidden")]] extern constinit thread_local Block* current_block;

inline Block& running_block() {
  if (current_block == nullptr) fatal("a device instruction was used outside a kernel");
  return *current_block;
}

}  // namespace heddle::emulator::machine
