// The half and bfloat16 functions that the toolkit shows only to nvcc. They are templates, so where a
// toolkit has its own host version, that one wins.
#pragma once

#include "math.hpp"

namespace heddle::emulator {

/// Specialised by the shadow headers: `Scalar` for a 16-bit type, `Pair` for a vector of two.
template <class T>
struct Narrow;

template <class T>
using NarrowScalar = typename Narrow<T>::Scalar;
template <class T>
using NarrowPair = typename Narrow<T>::Pair;

template <class T>
double widen(T x) {
  return static_cast<float>(x);
}

}  // namespace heddle::emulator

/// The product is exact in a double. The sum is rounded to odd, so that only the last rounding counts.
template <class T>
heddle::emulator::NarrowScalar<T> __hfma(T a, T b, T c) {
  const double product = heddle::emulator::widen(a) * heddle::emulator::widen(b);
  const double addend = heddle::emulator::widen(c);
  const double sum = product + addend;
  const double lost = fabs(product) > fabs(addend) ? addend - (sum - product) : product - (sum - addend);
  const bool even = (__builtin_bit_cast(unsigned long long, sum) & 1) == 0;
  return T(isfinite(sum) && lost != 0 && even ? nextafter(sum, lost * HUGE_VAL) : sum);
}

template <class T>
heddle::emulator::NarrowPair<T> __hfma2(T a, T b, T c) {
  return T(__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y));
}

#define HEDDLE_NARROW_FUNCTION(name, function)       \
  template <class T>                                 \
  heddle::emulator::NarrowScalar<T> h##name(T x) {   \
    return T(function(heddle::emulator::widen(x)));  \
  }                                                  \
  template <class T>                                 \
  heddle::emulator::NarrowPair<T> h2##name(T pair) { \
    return T(h##name(pair.x), h##name(pair.y));      \
  }
HEDDLE_NARROW_FUNCTION(sqrt, sqrt)
HEDDLE_NARROW_FUNCTION(rsqrt, rsqrt)
HEDDLE_NARROW_FUNCTION(rcp, 1 /)
HEDDLE_NARROW_FUNCTION(exp, exp)
HEDDLE_NARROW_FUNCTION(exp2, exp2)
HEDDLE_NARROW_FUNCTION(exp10, exp10)
HEDDLE_NARROW_FUNCTION(log, log)
HEDDLE_NARROW_FUNCTION(log2, log2)
HEDDLE_NARROW_FUNCTION(log10, log10)
HEDDLE_NARROW_FUNCTION(sin, sin)
HEDDLE_NARROW_FUNCTION(cos, cos)
HEDDLE_NARROW_FUNCTION(tanh, tanh)
HEDDLE_NARROW_FUNCTION(ceil, ceil)
HEDDLE_NARROW_FUNCTION(floor, floor)
HEDDLE_NARROW_FUNCTION(trunc, trunc)
HEDDLE_NARROW_FUNCTION(rint, rint)
#undef HEDDLE_NARROW_FUNCTION

#define HEDDLE_NARROW_TO_INTEGER(narrow, integer, rounding)             \
  template <class T>                                                    \
  auto __##narrow##2##integer##_##rounding(T x) {                       \
    return __double2##integer##_##rounding(heddle::emulator::widen(x)); \
  }
#define HEDDLE_NARROW_TO_INTEGERS(narrow, rounding) \
  HEDDLE_NARROW_TO_INTEGER(narrow, int, rounding)   \
  HEDDLE_NARROW_TO_INTEGER(narrow, uint, rounding)  \
  HEDDLE_NARROW_TO_INTEGER(narrow, ll, rounding)    \
  HEDDLE_NARROW_TO_INTEGER(narrow, ull, rounding)
HEDDLE_NARROW_TO_INTEGERS(half, rn)
HEDDLE_NARROW_TO_INTEGERS(half, ru)
HEDDLE_NARROW_TO_INTEGERS(half, rd)
HEDDLE_NARROW_TO_INTEGERS(bfloat16, rn)
HEDDLE_NARROW_TO_INTEGERS(bfloat16, ru)
HEDDLE_NARROW_TO_INTEGERS(bfloat16, rd)
#undef HEDDLE_NARROW_TO_INTEGERS
#undef HEDDLE_NARROW_TO_INTEGER
