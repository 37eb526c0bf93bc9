// Runs blocks, one after another, on the calling OS thread. Their threads are fibers.
#pragma once

#include <atomic>
#include <ctime>
#include <string>
#include <vector>

#include "emulator/kernels/backoff.hpp"
#include "emulator/kernels/barriers.hpp"
#include "emulator/kernels/fiber.hpp"
#include "emulator/kernels/process.hpp"

namespace heddle::emulator {

class Grid;

class Block {
 public:
  explicit Block(Grid& grid);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  /// The block of the calling OS thread, or null.
  static Block* current();
  /// Returns when all its threads have, or when any kernel has failed.
  void run(uint64_t index);

  // For the running CUDA thread.
  [[nodiscard]] bool in_thread() const { return in_thread_; }
  [[nodiscard]] int thread() const { return thread_.load(std::memory_order_relaxed); }
  Grid& grid() { return grid_; }
  Barriers& barriers() { return barriers_; }
  uint64_t random_bits() { return random_(); }
  void note_progress();
  /// The thread is waiting.
  void yield();
  /// The thread may be waiting.
  void may_spin();
  /// After arriving at one of `barriers()`: waits, and returns its result.
  uint32_t park();
  [[noreturn]] void abandon_thread();

  // Safe from any OS thread.
  /// "kernel k, block (1,0,0), thread (5,0,0)".
  [[nodiscard]] std::string describe_thread() const;
  /// Stands still for as long as no thread waits, meets a barrier, communicates or returns.
  [[nodiscard]] uint64_t heartbeat() const { return heartbeat_.load(std::memory_order_relaxed); }
  [[nodiscard]] uint64_t cpu_nanoseconds() const;

 private:
  /// What the threads did in one pass over them.
  struct Pass {
    bool progressed = false;
    bool polled = false;
    bool spun = false;
    bool parked = false;
    bool lagged = false;
  };

  static void thread_main() noexcept;
  void run_pass();
  void run_thread(int thread);
  void pace();
  void report_deadlock();
  void beat() { heartbeat_.store(heartbeat() + 1, std::memory_order_relaxed); }
  [[nodiscard]] std::string describe() const;

  Grid& grid_;
  StackCache stacks_;
  std::vector<Fiber> fibers_;
  std::vector<int> lags_;
  std::vector<int> this_pass_;
  std::vector<int> ready_;
  Barriers barriers_{ready_};
  Backoff backoff_;
  Random random_;
  Pass pass_;
  int live_ = 0;
  int spins_ = 0;
  bool in_thread_ = false;
  bool thread_ended_ = false;
  clockid_t cpu_clock_{};
  std::atomic<uint64_t> index_ = 0;
  std::atomic<int> thread_ = 0;
  std::atomic<uint64_t> heartbeat_ = 0;
};

}  // namespace heddle::emulator
