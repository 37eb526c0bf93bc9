// Arithmetic whose bits do not depend on compiler flags, and arithmetic on packed narrow values.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <heddle/abi/call.hpp>
#include <heddle/instructions/memory.cuh>

namespace heddle::instr {

/// `a kOp b` on float or double for sum, prod, min and max: rounded to nearest, subnormals kept, never fused.
/// Min and max pass over a NaN and take -0 as less than +0.
template <abi::Operator kOp, class Floating>
HEDDLE_DEVICE Floating exact(Floating a, Floating b) {
  using abi::Operator;
#ifdef HEDDLE_EMULATOR
  if constexpr (kOp == Operator::sum || kOp == Operator::prod) {
    const volatile Floating result = kOp == Operator::sum ? a + b : a * b;  // volatile: no reassociation
    return result;
  } else {
    // On the bits, since fast math assumes away NaN and the sign of zero.
    using Bits = Word<sizeof(Floating)>;
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Floating) - 1);
    constexpr auto kInfinity = static_cast<Bits>(sizeof(Floating) == 4 ? 0x7f800000ULL : 0x7ffULL << 52);
    const auto x = bit_cast<Bits>(a);
    const auto y = bit_cast<Bits>(b);
    if ((x & ~kSign) > kInfinity) return b;
    if ((y & ~kSign) > kInfinity) return a;
    const auto key = [](Bits bits) { return (bits & kSign) != 0 ? Bits(~bits) : Bits(bits | kSign); };
    return (key(x) < key(y)) == (kOp == Operator::min) ? a : b;
  }
#else
#define HEDDLE_EXACT(op, name)                                \
  if constexpr (kOp == Operator::op && sizeof(Floating) == 4) \
    asm(name ".f32 %0, %0, %1;" : "+f"(a) : "f"(b));          \
  if constexpr (kOp == Operator::op && sizeof(Floating) == 8) asm(name ".f64 %0, %0, %1;" : "+d"(a) : "d"(b));
  HEDDLE_EXACT(sum, "add.rn")
  HEDDLE_EXACT(prod, "mul.rn")
  HEDDLE_EXACT(min, "min")
  HEDDLE_EXACT(max, "max")
#undef HEDDLE_EXACT
  return a;
#endif
}

/// `a kOp b` on each of the 8- or 16-bit integers in two words, for sum and prod (wrapping), min and max.
template <abi::Operator kOp, class Small>
HEDDLE_DEVICE uint32_t packed(uint32_t a, uint32_t b) {
  using abi::Operator;
#ifndef HEDDLE_EMULATOR
  constexpr bool kBytes = sizeof(Small) == 1;
  constexpr bool kSigned = meta::is_signed_v<Small>;
  if constexpr (kOp == Operator::sum) {
    return kBytes ? __vadd4(a, b) : __vadd2(a, b);
  } else if constexpr (kOp == Operator::min) {
    return kSigned ? (kBytes ? __vmins4(a, b) : __vmins2(a, b)) : (kBytes ? __vminu4(a, b) : __vminu2(a, b));
  } else if constexpr (kOp == Operator::max) {
    return kSigned ? (kBytes ? __vmaxs4(a, b) : __vmaxs2(a, b)) : (kBytes ? __vmaxu4(a, b) : __vmaxu2(a, b));
  } else
#endif
  {
    uint32_t result = 0;
    HEDDLE_UNROLL
    for (uint32_t shift = 0; shift < 32; shift += 8 * sizeof(Small)) {
      const uint32_t x = a >> shift;
      const uint32_t y = b >> shift;
      const uint32_t extreme =
          (static_cast<Small>(x) < static_cast<Small>(y)) == (kOp == Operator::min) ? x : y;
      const uint32_t item = kOp == Operator::sum ? x + y : (kOp == Operator::prod ? x * y : extreme);
      result |= uint32_t{static_cast<Word<sizeof(Small)>>(item)} << shift;
    }
    return result;
  }
}

/// Two narrow floats to fp32, exactly. `Pair` is __half2, __nv_bfloat162 or one of the fp8x2 types.
template <class Pair>
HEDDLE_DEVICE float2 widen_pair(uint32_t bits) {
  if constexpr (meta::is_same_v<Pair, __half2>) {
    return __half22float2(bit_cast<Pair>(bits));
  } else if constexpr (meta::is_same_v<Pair, __nv_bfloat162>) {
    return {bit_cast<float>(bits << 16), bit_cast<float>(bits & 0xffff0000U)};
  } else {
    return static_cast<float2>(bit_cast<Pair>(static_cast<uint16_t>(bits)));
  }
}

/// The way back, rounded to nearest even. fp8 saturates at its largest finite value.
template <class Pair>
HEDDLE_DEVICE uint32_t narrow_pair(float2 wide) {
  if constexpr (meta::is_same_v<Pair, __half2>) {
    return bit_cast<uint32_t>(__float22half2_rn(wide));
  } else if constexpr (meta::is_same_v<Pair, __nv_bfloat162>) {
    return bit_cast<uint32_t>(__float22bfloat162_rn(wide));
  } else {
    return bit_cast<uint16_t>(Pair(wide));
  }
}

}  // namespace heddle::instr
