// The device math that the C library lacks. Fast approximations give the precise result.
#pragma once

#include <math.h>

#include <limits>
#include <type_traits>

namespace heddle::emulator {

template <class T>
inline constexpr bool kIsNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <class A, class B>
using Promoted = std::enable_if_t<kIsNumber<A> && kIsNumber<B>, decltype(A{} + B{})>;

/// Conversions to integers saturate on a GPU.
template <class Integer>
Integer saturated(double whole) {
  using Limits = std::numeric_limits<Integer>;
  if (isnan(whole)) return sizeof(Integer) == 8 ? static_cast<Integer>(1ULL << 63) : 0;
  if (whole <= static_cast<double>(Limits::min())) return Limits::min();
  if (whole >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(whole);
}

}  // namespace heddle::emulator

// As fmin and fmax do, these pass over a NaN.
template <class A, class B>
constexpr heddle::emulator::Promoted<A, B> min(A a, B b) {
  const heddle::emulator::Promoted<A, B> x = a;
  const heddle::emulator::Promoted<A, B> y = b;
  return y < x || __builtin_isnan(static_cast<double>(x)) ? y : x;
}

template <class A, class B>
constexpr heddle::emulator::Promoted<A, B> max(A a, B b) {
  const heddle::emulator::Promoted<A, B> x = a;
  const heddle::emulator::Promoted<A, B> y = b;
  return x < y || __builtin_isnan(static_cast<double>(x)) ? y : x;
}

inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

#if !__GLIBC_PREREQ(2, 41)
inline double sinpi(double x) { return static_cast<double>(sinl(M_PIl * fmod(x, 2.0))); }
inline double cospi(double x) { return static_cast<double>(cosl(M_PIl * fmod(x, 2.0))); }
inline float sinpif(float x) { return static_cast<float>(sinpi(x)); }
inline float cospif(float x) { return static_cast<float>(cospi(x)); }
#endif
#if !__GLIBC_PREREQ(2, 42)
inline double rsqrt(double x) { return 1.0 / sqrt(x); }
inline float rsqrtf(float x) { return static_cast<float>(rsqrt(x)); }
#endif
inline void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return static_cast<float>(norm3d(x, y, z)); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float normcdff(float x) { return static_cast<float>(normcdf(x)); }

// glibc declares these names but does not export them.
#define __cosf cosf
#define __exp10f exp10f
#define __expf expf
#define __log10f log10f
#define __log2f log2f
#define __logf logf
#define __powf powf
#define __sincosf sincosf
#define __sinf sinf
#define __tanf tanf
#define __tanhf tanhf

inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0F), 1.0F); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline float __double2float_rn(double x) { return static_cast<float>(x); }

#define HEDDLE_ARITHMETIC(prefix, Real)                        \
  inline Real prefix##add_rn(Real a, Real b) { return a + b; } \
  inline Real prefix##sub_rn(Real a, Real b) { return a - b; } \
  inline Real prefix##mul_rn(Real a, Real b) { return a * b; } \
  inline Real prefix##div_rn(Real a, Real b) { return a / b; } \
  inline Real prefix##rcp_rn(Real x) { return 1 / x; }         \
  inline Real prefix##sqrt_rn(Real x) { return sqrt(x); }
HEDDLE_ARITHMETIC(__f, float)
HEDDLE_ARITHMETIC(__d, double)
#undef HEDDLE_ARITHMETIC

#define HEDDLE_CONVERSIONS(Real, name, Integer)                                                            \
  inline Integer __##Real##2##name##_rn(Real x) { return heddle::emulator::saturated<Integer>(rint(x)); }  \
  inline Integer __##Real##2##name##_rz(Real x) { return heddle::emulator::saturated<Integer>(trunc(x)); } \
  inline Integer __##Real##2##name##_ru(Real x) { return heddle::emulator::saturated<Integer>(ceil(x)); }  \
  inline Integer __##Real##2##name##_rd(Real x) { return heddle::emulator::saturated<Integer>(floor(x)); } \
  inline Real __##name##2##Real##_rn(Integer x) { return static_cast<Real>(x); }
HEDDLE_CONVERSIONS(float, int, int)
HEDDLE_CONVERSIONS(float, uint, unsigned)
HEDDLE_CONVERSIONS(float, ll, long long)
HEDDLE_CONVERSIONS(float, ull, unsigned long long)
HEDDLE_CONVERSIONS(double, int, int)
HEDDLE_CONVERSIONS(double, uint, unsigned)
HEDDLE_CONVERSIONS(double, ll, long long)
HEDDLE_CONVERSIONS(double, ull, unsigned long long)
#undef HEDDLE_CONVERSIONS
