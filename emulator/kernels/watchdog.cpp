#include "emulator/kernels/watchdog.hpp"

#include <map>

#include "emulator/kernels/block.hpp"
#include "emulator/kernels/grid.hpp"

namespace heddle::emulator {
namespace {

constexpr auto kTick = std::chrono::milliseconds(50);

struct Sample {
  uint64_t heartbeat = UINT64_MAX;
  uint64_t cpu_nanoseconds = 0;
};

struct Watchdog {
  // CPU time, so that neither a loaded machine nor a breakpoint sets it off.
  const uint64_t limit_seconds = number_setting("HEDDLE_EMULATE_WATCHDOG", 20, 0, 1'000'000);
  std::mutex mutex;
  std::map<Block*, Sample> blocks;

  void check(const Block& block, Sample& last) const {
    if (block.heartbeat() != last.heartbeat) {
      last = {.heartbeat = block.heartbeat(), .cpu_nanoseconds = 0};
    } else if (last.cpu_nanoseconds == 0) {
      last.cpu_nanoseconds = block.cpu_nanoseconds();
    } else if (limit_seconds != 0 &&
               block.cpu_nanoseconds() - last.cpu_nanoseconds > limit_seconds * 1'000'000'000) {
      fatal(block.describe_thread() + " has run for " + std::to_string(limit_seconds) +
            " s and never yields. The threads of a block take turns on one CPU thread, so a loop that waits "
            "must call __nanosleep or one of the library's waits. If it is only slow, raise "
            "HEDDLE_EMULATE_WATCHDOG (seconds; 0 turns this check off).");
    }
  }

  [[noreturn]] void run() {
    for (uint64_t tick = 1;; ++tick) {
      std::this_thread::sleep_for(kTick);
      const std::lock_guard lock(mutex);
      for (auto& [block, last] : blocks) {
        block->grid().widen_if_stalled(tick);
        check(*block, last);
      }
    }
  }
};

Watchdog& watchdog() {
  static Watchdog* const instance = [] {
    auto* created = new Watchdog;
    std::thread([created] { created->run(); }).detach();
    return created;
  }();
  return *instance;
}

}  // namespace

void watch(Block& block) {
  const std::lock_guard lock(watchdog().mutex);
  watchdog().blocks[&block] = {};
}

void unwatch(Block& block) {
  const std::lock_guard lock(watchdog().mutex);
  watchdog().blocks.erase(&block);
}

}  // namespace heddle::emulator
