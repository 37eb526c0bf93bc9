// What each thread of a block has waited for, one after the other.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "emulator/execution.hpp"

namespace heddle::emulator::machine {

class Chains {
 public:
  // By the running thread. Polls are one wait until the thread next sends something.
  void note_poll() {
    own().turns |= 1U;
    polling_[thread_index()] = true;
  }
  void end_poll() { own().polls += std::exchange(polling_[thread_index()], false) ? 1 : 0; }
  void note_send() { own().turns += own().turns % 2; }
  void note_release() { ++own().releases; }
  void note_proxy_fence() { ++own().proxy_fences; }

  /// These threads have waited for each other, and so for the longest chain among them.
  void join(std::span<const int> threads);
  /// Adds the block's threads to the process's count, and starts anew.
  void publish(int threads);

  struct Chain {
    uint32_t turns = 0;  ///< between sending and polling; odd while it polls
    uint32_t releases = 0;
    uint32_t proxy_fences = 0;
    uint32_t polls = 0;
  };

 private:
  Chain& own() { return by_thread_[thread_index()]; }

  std::array<Chain, kMaxThreadsPerBlock> by_thread_{};
  std::array<bool, kMaxThreadsPerBlock> polling_{};
};

}  // namespace heddle::emulator::machine
