// Skew in a kernel: holding a PE, or one of its threads, back on purpose.
#pragma once

#include <heddle/instructions/thread.cuh>

namespace heddle::test {

/// Holds the calling thread for at least this long, while all others run on.
__device__ inline void delay(uint32_t microseconds) {
  const uint64_t end = instr::nanoseconds() + uint64_t{microseconds} * 1000;
  while (instr::nanoseconds() < end) instr::pause();
}

}  // namespace heddle::test
