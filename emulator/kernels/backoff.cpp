#include "emulator/kernels/backoff.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <ctime>

#include "heddle_emulator/thread_hooks.hpp"

namespace heddle::emulator {
namespace {

constexpr uint64_t kMicrosecond = 1000;
constexpr uint64_t kMillisecond = 1000 * kMicrosecond;
constexpr int kPassesBeforeSleeping = 100;
constexpr uint64_t kLongestSleep = 4 * kMillisecond;
constexpr uint64_t kLongestTurn = 500 * kMicrosecond;

// Beside a busy process, such as a compiler, sched_yield loses a whole time slice and a short sleep does not.
constexpr uint64_t kSlowYield = kMillisecond;
constexpr uint64_t kAvoidYieldFor = 200 * kMillisecond;
std::atomic<uint64_t> avoid_yield_until;

void nap(uint64_t duration) {
  const timespec time{.tv_sec = 0,
                      .tv_nsec = static_cast<long>(std::clamp(duration, kMicrosecond, kLongestSleep))};
  nanosleep(&time, nullptr);
}

}  // namespace

void Backoff::rest() {
  const uint64_t now = nanoseconds();
  if (idle_passes_ == 0) {
    typical_wait_ = (3 * typical_wait_ + std::min(waited_, 8 * kLongestSleep)) / 4;
    idle_since_ = now;
  }
  waited_ = now - idle_since_;
  idle_passes_ = std::min(idle_passes_ + 1, kPassesBeforeSleeping);
  if (idle_passes_ < kPassesBeforeSleeping && now >= avoid_yield_until) {
    give_way(now);
  } else {
    nap(std::max(waited_, typical_wait_) / 8);
    running_since_ = nanoseconds();
  }
}

void Backoff::share() {
  const uint64_t now = nanoseconds();
  if (now - running_since_ > kLongestTurn && now >= avoid_yield_until) give_way(now);
}

void Backoff::give_way(uint64_t now) {
  sched_yield();
  running_since_ = nanoseconds();
  if (running_since_ - now > kSlowYield) avoid_yield_until = running_since_ + kAvoidYieldFor;
}

}  // namespace heddle::emulator
