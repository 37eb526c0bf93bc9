// Integer, bit-cast, memory and clock intrinsics.
#pragma once

#include <cstdint>

#include "thread_hooks.hpp"
#include "threads.hpp"

#pragma GCC visibility push(default)
namespace heddle::emulator {

bool is_shared(const void* address);
[[noreturn]] void trap();

}  // namespace heddle::emulator
#pragma GCC visibility pop

[[noreturn]] inline void __trap() { heddle::emulator::trap(); }
#ifndef __clang__
#define __builtin_assume(condition) static_cast<void>(0)
#endif

/// One cycle a nanosecond.
inline long long clock64() {
  heddle::emulator::may_spin();
  return static_cast<long long>(heddle::emulator::nanoseconds());
}

inline unsigned __isShared(const void* address) { return heddle::emulator::is_shared(address) ? 1 : 0; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(unsigned x) { return x == 0 ? 0 : __builtin_ctz(x) + 1; }
inline int __ffsll(unsigned long long x) { return x == 0 ? 0 : __builtin_ctzll(x) + 1; }
inline int __clz(unsigned x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(unsigned long long x) { return x == 0 ? 64 : __builtin_clzll(x); }

inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return static_cast<unsigned>(__brevll(x) >> 32); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    result |= static_cast<unsigned>(bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
  }
  return result;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) << (shift & 31) >> 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) >> (shift & 31));
}

inline int __mulhi(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned>(uint64_t{a} * b >> 32); }
inline long long __mul64hi(long long a, long long b) {
  return static_cast<long long>(__int128_t{a} * b >> 64);
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned long long>(__uint128_t{a} * b >> 64);
}
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
inline int __mul24(int a, int b) {
  const auto low_bits = [](int x) { return int64_t{(x & 0xFFFFFF) ^ 0x800000} - 0x800000; };
  return static_cast<int>(low_bits(a) * low_bits(b));
}

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return static_cast<int>(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return static_cast<int>(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
  return __builtin_bit_cast(double, uint64_t{static_cast<unsigned>(high)} << 32 | static_cast<unsigned>(low));
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

// Programs poll with these, so each load really happens.
#define HEDDLE_CACHED_LOAD(name)  \
  template <class T>              \
  T name(const T* address) {      \
    heddle::emulator::may_spin(); \
    return *address;              \
  }
#define HEDDLE_CACHED_STORE(name)            \
  template <class T, class Value>            \
  void name(T* address, Value value) {       \
    *address = value;                        \
    __atomic_signal_fence(__ATOMIC_SEQ_CST); \
  }
HEDDLE_CACHED_LOAD(__ldca)
HEDDLE_CACHED_LOAD(__ldcg)
HEDDLE_CACHED_LOAD(__ldcs)
HEDDLE_CACHED_LOAD(__ldlu)
HEDDLE_CACHED_LOAD(__ldcv)
HEDDLE_CACHED_STORE(__stwb)
HEDDLE_CACHED_STORE(__stcg)
HEDDLE_CACHED_STORE(__stcs)
HEDDLE_CACHED_STORE(__stwt)
#undef HEDDLE_CACHED_LOAD
#undef HEDDLE_CACHED_STORE
