// The one rule for whether two buffers share a byte.
#pragma once

#include <heddle/abi/integers.hpp>

namespace heddle::abi {

/// Neither is empty.
HEDDLE_ABI_FUNCTION bool overlap(uint64_t a, uint64_t a_bytes, uint64_t b, uint64_t b_bytes) {
  return a - b + (a_bytes - 1) < b_bytes + (a_bytes - 1);
}

/// Elements that lie `step` bytes apart, which is a multiple of their size.
struct Stepped {
  uint64_t first;
  uint64_t step;
};

/// The same for two runs of `count` elements, which may interleave.
HEDDLE_ABI_FUNCTION bool overlap(Stepped a, Stepped b, uint64_t count, uint64_t size) {
  const Stepped low = a.first < b.first ? a : b;
  const Stepped high = a.first < b.first ? b : a;
  const uint64_t end = (count - 1) * low.step + size;
  uint64_t at = high.first - low.first;
  // After low.step / size elements, the places within a step repeat.
  for (uint64_t i = 0; i < count && i * size < low.step && at < end; ++i, at += high.step) {
    const uint64_t within_step = at % low.step;
    if (within_step < size || within_step + size > low.step) return true;
  }
  return false;
}

}  // namespace heddle::abi
