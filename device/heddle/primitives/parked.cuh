// Keeps a value out of the registers while a long move needs them.
#pragma once

#include <heddle/instructions/memory.cuh>

namespace heddle::detail {

/// A copy on the stack. A kernel's register count is that of its deepest call, so what a rare path holds
/// across one costs every kernel that could take the path.
template <class T>
class Parked {
 public:
  HEDDLE_DEVICE explicit Parked(const T& value) {
    const auto words = instr::bit_cast<Words>(value);
    HEDDLE_UNROLL
    for (int i = 0; i < kWords; ++i) words_[i] = words.at[i];
  }

  HEDDLE_DEVICE T get() const {
    Words words;
    HEDDLE_UNROLL
    for (int i = 0; i < kWords; ++i) words.at[i] = words_[i];
    return __builtin_bit_cast(T, words);
  }

 private:
  static constexpr int kWords = sizeof(T) / sizeof(uint32_t);
  struct Words {
    uint32_t at[kWords];
  };
  volatile uint32_t words_[kWords];
};

}  // namespace heddle::detail
