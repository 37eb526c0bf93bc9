// Runs a kernel launch. Each resident block has an OS thread.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "heddle_emulator/launch.hpp"

namespace heddle::emulator {

struct Launch {
  const char* name = nullptr;
  ThreadBody body = nullptr;
  std::vector<char> closure;
  int device = 0;
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  bool cooperative = false;
};

inline uint64_t volume(dim3 shape) { return uint64_t{shape.x} * shape.y * shape.z; }

int blocks_per_multiprocessor(uint64_t threads, size_t shared_bytes);

/// Blocks that never wait need no more than two OS threads. More are started, up to the GPU's occupancy,
/// once a block waits or the grid stands still.
class Grid {
 public:
  /// Returns when the kernel has ended.
  static void run(const Launch& launch);

  [[nodiscard]] const Launch& launch() const { return launch_; }
  [[nodiscard]] uint64_t seed() const { return seed_; }
  void fill_gpu();
  /// Doubles the resident blocks, unless a block has started since the call before.
  void widen_if_stalled(uint64_t tick);

  /// Counts one block into the grid's barrier, and returns what to pass to `barrier_open`.
  uint64_t arrive() { return (arrivals_++ / blocks_ + 1) * blocks_; }
  [[nodiscard]] bool barrier_open(uint64_t ticket) const { return arrivals_ >= ticket; }

 private:
  explicit Grid(const Launch& launch);
  void work();
  void widen(uint64_t resident);

  const Launch& launch_;
  const uint64_t seed_;
  const uint64_t blocks_;
  const uint64_t occupancy_;
  std::atomic<uint64_t> next_block_ = 0;
  std::atomic<uint64_t> resident_ = 1;
  std::atomic<uint64_t> arrivals_ = 0;
  std::mutex mutex_;
  std::vector<std::thread> helpers_;
  // The watchdog's.
  uint64_t last_tick_ = 0;
  uint64_t next_block_at_last_tick_ = 0;
};

}  // namespace heddle::emulator
