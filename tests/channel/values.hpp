// Types that are awkward for a mailbox, and operators on them that do not commute.
#pragma once

#include "tests/support/data.hpp"

namespace heddle::test {

template <class Word, int kWords>
struct Words {
  Word words[kWords];

  __host__ __device__ static Words of(int rank, uint64_t index, uint64_t step) {
    Words made{};
    for (int w = 0; w < kWords; ++w) made.words[w] = static_cast<Word>(noise(rank, index * kWords + w, step));
    return made;
  }
};
using ThreeBytes = Words<uint8_t, 3>;
using TwoWords = Words<uint32_t, 2>;
using FortyBytes = Words<uint64_t, 5>;

/// Has no default constructor.
struct Constructed {
  uint32_t words[3];

  __host__ __device__ explicit Constructed(const Words<uint32_t, 3>& from)
      : words{from.words[0], from.words[1], from.words[2]} {}
  __host__ __device__ static Constructed of(int rank, uint64_t index, uint64_t step) {
    return Constructed(Words<uint32_t, 3>::of(rank, index, step));
  }
};

/// Composes the maps x -> words[0] * x + words[w], so the result shows the order of the operands.
struct InOrder {
  template <class T>
  __host__ __device__ T operator()(T first, const T& second) const {
    const auto scale = second.words[0] | 1U;  // odd, so that no operand's bits are shifted out
    first.words[0] |= 1U;
    first.words[0] *= scale;
    for (size_t w = 1; w < sizeof first.words / sizeof first.words[0]; ++w)
      first.words[w] = first.words[w] * scale + second.words[w];
    return first;
  }
};

template <class T>
T combined(int members, uint64_t index, uint64_t step) {
  T total = T::of(0, index, step);
  for (int rank = 1; rank < members; ++rank) total = InOrder{}(total, T::of(rank, index, step));
  return total;
}

}  // namespace heddle::test
