// Values that pass between the lanes of a warp.
#pragma once

#include <heddle/instructions/config.cuh>

namespace heddle::instr {

/// The value of lane 0. Every lane in `lanes` calls it; it orders no memory.
HEDDLE_DEVICE uint64_t from_first_lane(uint32_t lanes, uint64_t value) {
  return __shfl_sync(lanes, static_cast<unsigned long long>(value), 0);
}

}  // namespace heddle::instr
