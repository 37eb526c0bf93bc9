// Values that pass between the lanes of a warp.
#pragma once

#include <heddle/instructions/thread.cuh>

namespace heddle::instr {

/// The value of lane 0. Every lane in `lanes` calls it; it orders no memory.
HEDDLE_DEVICE uint64_t from_first_lane(uint32_t lanes, uint64_t value) {
  return __shfl_sync(lanes, static_cast<unsigned long long>(value), 0);
}

/// The value of the lane `steps` further on, or the caller's own if there is none. The whole warp calls it.
HEDDLE_DEVICE uint64_t from_later_lane(uint64_t value, uint32_t steps) {
  return __shfl_down_sync(0xffffffffU, static_cast<unsigned long long>(value), steps);
}

/// Quicker than `in_all_lanes`, where the whole warp is known to call it.
HEDDLE_DEVICE bool in_whole_warp(bool holds) { return __all_sync(0xffffffffU, holds) != 0; }

/// True in the first of the lanes that run along with the caller.
HEDDLE_DEVICE bool leads_its_lanes() { return (__activemask() & ((1U << thread_in_block() % 32) - 1)) == 0; }

}  // namespace heddle::instr
