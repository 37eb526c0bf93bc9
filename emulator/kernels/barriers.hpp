// Which threads of a block wait for which. Threads that have returned are not waited for.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "emulator/execution.hpp"

namespace heddle::emulator {

class Barriers {
 public:
  static constexpr int kNamed = 16;

  /// Threads whose wait is over are appended to `ready`.
  explicit Barriers(std::vector<int>& ready) : ready_(ready) {}
  void reset(int threads);

  /// Barrier `id` opens for `warps` whole warps, or for all if that is 0. Result: the votes in favour.
  void arrive_in_block(int thread, int id, int warps, bool vote);
  /// Result: the lanes that took part.
  void arrive_in_warp(int thread, uint32_t mask, uint64_t value, uint64_t* values);
  /// Waits for `release_converged`. Result: the lanes with the same `site`.
  void arrive_at_site(int thread, const void* site);
  void release_converged();
  void leave(int thread);

  [[nodiscard]] uint32_t result(int thread) const { return seats_[thread].result; }
  /// One line for each barrier that has threads waiting.
  [[nodiscard]] std::string describe() const;

 private:
  static constexpr int kWarps = kMaxThreadsPerBlock / kWarpSize;
  using LanesByWarp = std::array<uint32_t, kWarps>;

  struct Seat {
    uint64_t value = 0;
    uint64_t* values = nullptr;
    uint32_t mask = 0;
    uint32_t result = 0;
  };

  struct Named {
    LanesByWarp arrived{};
    int warps = 0;
  };

  void try_open_block(Named& barrier);
  void try_open_warp(int warp, uint32_t mask);
  void release(int warp, uint32_t lanes, uint32_t result);

  std::vector<int>& ready_;
  std::vector<Seat> seats_;
  int warps_ = 0;
  int named_in_use_ = 0;
  std::array<Named, kNamed> named_{};
  LanesByWarp live_{};
  LanesByWarp exchanging_{};
  LanesByWarp converging_{};
};

}  // namespace heddle::emulator
