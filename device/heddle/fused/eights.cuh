// Eight narrow floats, as a thread of a fused operation loads, converts and stores them.
#pragma once

#include <cuda_fp8.h>

#include <heddle/core/groups.cuh>
#include <heddle/instructions/shuffle.cuh>
#include <heddle/primitives/pack.cuh>

namespace heddle::detail {

inline constexpr int kEight = 8;
/// What a warp takes of a row at once.
inline constexpr int kRun = kEight * kWarpSize;
inline constexpr float kLargestFp8 = 448;

struct Floats {
  float at[kEight];
};
struct alignas(16) Eight {
  uint32_t pairs[kEight / 2];
};

template <class T>
HEDDLE_DEVICE Floats widen(const Eight& eight) {
  Floats floats;
  HEDDLE_UNROLL
  for (int i = 0; i < kEight; i += 2) {
    const float2 pair = instr::widen_pair<typename PairOf<T>::type>(eight.pairs[i / 2]);
    floats.at[i] = pair.x;
    floats.at[i + 1] = pair.y;
  }
  return floats;
}

template <class T>
HEDDLE_DEVICE Eight narrow(const Floats& floats) {
  Eight eight;
  HEDDLE_UNROLL
  for (int i = 0; i < kEight; i += 2)
    eight.pairs[i / 2] = instr::narrow_pair<typename PairOf<T>::type>({floats.at[i], floats.at[i + 1]});
  return eight;
}

/// Rounds as a sum in fp32 would, since that has over twice the digits.
template <class T>
HEDDLE_DEVICE Eight add(Eight a, const Eight& b) {
  using Pair = typename PairOf<T>::type;
  HEDDLE_UNROLL
  for (int i = 0; i < kEight / 2; ++i) {
    a.pairs[i] = instr::bit_cast<uint32_t>(
        __hadd2_rn(instr::bit_cast<Pair>(a.pairs[i]), instr::bit_cast<Pair>(b.pairs[i])));
  }
  return a;
}

HEDDLE_DEVICE uint64_t narrow_to_fp8(const Floats& floats, float factor) {
  uint64_t bytes = 0;
  HEDDLE_UNROLL
  for (int i = 0; i < kEight; i += 2) {
    const float2 pair{Prod{}(floats.at[i], factor), Prod{}(floats.at[i + 1], factor)};
    bytes |= uint64_t{instr::narrow_pair<__nv_fp8x2_e4m3>(pair)} << 8 * i;
  }
  return bytes;
}

HEDDLE_DEVICE float largest_magnitude(const Floats& floats) {
  float largest = 0;
  HEDDLE_UNROLL
  for (const float value : floats.at) largest = Max{}(largest, fabsf(value));
  return largest;
}

/// Takes the largest magnitude to the largest fp8. It is never zero, so that a row of zeros stays zeros.
HEDDLE_DEVICE float fp8_scale_for(float largest) {
  constexpr float kLeast = 0x1p-100F;
  return Max{}(Prod{}(largest, 1 / kLargestFp8), kLeast);
}

/// Of each run of `kLanes` lanes, for all of them. The whole warp calls it.
template <int kLanes, class Op>
HEDDLE_DEVICE float combine_lanes(float value, Op op) {
  HEDDLE_UNROLL
  for (int bits = kLanes / 2; bits != 0; bits /= 2) value = op(value, instr::from_other_lane(value, bits));
  return value;
}

/// The first `left` elements, if any, and zeros. `aligned`: there are none or all, and one access takes them.
template <class T>
HEDDLE_DEVICE Eight load_eight(const T* from, int left, bool aligned = true) {
  Eight eight{};
  if (HEDDLE_UNLIKELY(!aligned)) {
    HEDDLE_UNROLL
    for (int i = 0; i < kEight; ++i)
      eight.pairs[i / 2] |= uint32_t{instr::load_if(i < left, reinterpret_cast<const uint16_t*>(from) + i)}
                            << i % 2 * 16;
  } else if (left > 0) {
    eight = instr::load(reinterpret_cast<const Eight*>(from));
  }
  return eight;
}

template <class Element, class Bits>
HEDDLE_DEVICE void store_eight(Element* to, const Bits& bits, int left, bool aligned = true) {
  using Word = instr::Word<sizeof(Element)>;
  if (HEDDLE_UNLIKELY(!aligned)) {
    HEDDLE_UNROLL
    for (int i = 0; i < kEight; ++i)
      instr::store_if(i < left, reinterpret_cast<Word*>(to) + i, element_of<Word>(bits, i));
  } else if (left > 0) {
    instr::store(reinterpret_cast<Bits*>(to), bits);
  }
}

}  // namespace heddle::detail
