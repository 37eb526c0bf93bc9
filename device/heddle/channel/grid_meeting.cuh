// What the blocks of a grid on one PE need to work as one.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/core/wait.cuh>

namespace heddle::detail {

HEDDLE_DEVICE void require_whole_warps(const abi::Call& call, Team team) {
  if (kChecks && HEDDLE_UNLIKELY(Block::size() % kWarpSize != 0))
    fail(abi::Fault::short_warp, call, team.handle(), Block::size());
}

/// Their barrier. Block 0 adds what the others leave missing from 2^32, so the
/// upper half of the counter steps once all have come, whatever their number.
HEDDLE_DEVICE void meet_blocks(Grid grid, Team team) {
  Block::sync();
  if (Block::rank() == 0) {
    uint64_t* counter = &team.channel_state().grid_counter;
    instr::fence_device();  // this block's accesses before its arrival
    const uint64_t addend = grid.block() == 0 ? (uint64_t{1} << 32) - (grid.blocks() - 1) : 1;
    const uint64_t before = instr::atomic<instr::Atomic::add>(counter, addend);
    const auto is_last = [&](uint64_t count) { return (count ^ before) >> 32 != 0; };
    wait_until([&] { return is_last(before + addend) || is_last(instr::load_relaxed(counter)); },
               [&] { return WaitFor<abi::Awaited::blocks>{team}; });
    instr::fence_acquire_on_device();  // the other blocks' accesses before this block's next
  }
  Block::sync();
}

}  // namespace heddle::detail
