#include "emulator/kernels/grid.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "emulator/kernels/block.hpp"

namespace heddle::emulator {
namespace {

std::atomic<uint64_t> launches;

}  // namespace

int blocks_per_multiprocessor(uint64_t threads, size_t shared_bytes) {
  const uint64_t whole_warps = (threads + kWarpSize - 1) / kWarpSize * kWarpSize;
  return static_cast<int>(
      std::min<uint64_t>({kMaxBlocksPerMultiprocessor, kMaxThreadsPerMultiprocessor / whole_warps,
                          kSharedBytesPerMultiprocessor / std::max<size_t>(shared_bytes, 1)}));
}

Grid::Grid(const Launch& launch)
    : launch_(launch),
      seed_(Random(process_seed() + launches++)()),
      blocks_(volume(launch.grid)),
      occupancy_(multiprocessors() * blocks_per_multiprocessor(volume(launch.block), launch.shared_bytes)) {}

void Grid::run(const Launch& launch) {
  Grid grid(launch);
  grid.widen(2);
  grid.work();
  std::vector<std::thread> helpers;
  {
    // No block is left to start, so from here on nobody adds a helper.
    const std::lock_guard lock(grid.mutex_);
    grid.next_block_ = grid.blocks_;
    helpers.swap(grid.helpers_);
  }
  for (std::thread& helper : helpers) helper.join();
}

void Grid::work() {
  Block block(*this);
  for (uint64_t index = next_block_++; index < blocks_ && sticky_error() == 0; index = next_block_++) {
    block.run(index);
  }
}

void Grid::fill_gpu() { widen(occupancy_); }

void Grid::widen_if_stalled(uint64_t tick) {
  if (std::exchange(last_tick_, tick) == tick) return;
  const uint64_t next = next_block_;
  if (std::exchange(next_block_at_last_tick_, next) == next) widen(2 * resident_);
}

void Grid::widen(uint64_t resident) {
  resident = std::min({resident, occupancy_, blocks_});
  if (resident_ >= resident || next_block_ >= blocks_) return;
  const std::lock_guard lock(mutex_);
  try {
    for (; resident_ < resident && next_block_ < blocks_; ++resident_)
      helpers_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    fatal("cannot start a thread for resident block " + std::to_string(resident_) + " of kernel " +
          launch_.name + ": " + error.what() +
          ". Launch fewer blocks, lower HEDDLE_EMULATE_SMS or raise ulimit -u.");
  }
}

}  // namespace heddle::emulator
