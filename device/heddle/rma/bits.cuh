// Values of 1, 2, 4 or 8 bytes as the low bits of a uint64_t, for code that serves all types alike.
#pragma once

#include <heddle/instructions/memory.cuh>

namespace heddle::detail {

template <class T>
HEDDLE_DEVICE uint64_t widen(T value) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a single value has 1, 2, 4 or 8 bytes; use put or get");
  return instr::bit_cast<instr::Word<sizeof(T)>>(value);
}

template <class T>
HEDDLE_DEVICE T narrow(uint64_t bits) {
  return instr::bit_cast<T>(static_cast<instr::Word<sizeof(T)>>(bits));
}

}  // namespace heddle::detail
