// NVSHMEM's type lists, written out here so that the tests do not take them from the code under test.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <heddle/abi/call.hpp>
#include <type_traits>

// clang-format off
#define TEST_BITWISE_TYPES(X, ...)                                                                         \
  X(uchar, unsigned char, __VA_ARGS__) X(ushort, unsigned short, __VA_ARGS__)                              \
  X(uint, unsigned int, __VA_ARGS__) X(ulong, unsigned long, __VA_ARGS__)                                  \
  X(ulonglong, unsigned long long, __VA_ARGS__) X(size, size_t, __VA_ARGS__)                               \
  X(int8, int8_t, __VA_ARGS__) X(int16, int16_t, __VA_ARGS__) X(int32, int32_t, __VA_ARGS__)               \
  X(int64, int64_t, __VA_ARGS__) X(uint8, uint8_t, __VA_ARGS__) X(uint16, uint16_t, __VA_ARGS__)           \
  X(uint32, uint32_t, __VA_ARGS__) X(uint64, uint64_t, __VA_ARGS__)
#define TEST_ARITHMETIC_TYPES(X, ...)                                                                      \
  TEST_BITWISE_TYPES(X, __VA_ARGS__)                                                                       \
  X(char, char, __VA_ARGS__) X(schar, signed char, __VA_ARGS__) X(short, short, __VA_ARGS__)               \
  X(int, int, __VA_ARGS__) X(long, long, __VA_ARGS__) X(longlong, long long, __VA_ARGS__)                  \
  X(bfloat16, __nv_bfloat16, __VA_ARGS__) X(half, __half, __VA_ARGS__) X(float, float, __VA_ARGS__)        \
  X(double, double, __VA_ARGS__)
#define TEST_MOVED_TYPES(X, ...) TEST_ARITHMETIC_TYPES(X, __VA_ARGS__) X(ptrdiff, ptrdiff_t, __VA_ARGS__)

/// X(name, T, verb, operator)
#define TEST_REDUCTIONS(X)                                                                                 \
  TEST_ARITHMETIC_TYPES(X, _sum, sum) TEST_ARITHMETIC_TYPES(X, _prod, prod)                                \
  TEST_ARITHMETIC_TYPES(X, _min, min) TEST_ARITHMETIC_TYPES(X, _max, max)                                  \
  TEST_BITWISE_TYPES(X, _and, bit_and) TEST_BITWISE_TYPES(X, _or, bit_or) TEST_BITWISE_TYPES(X, _xor, bit_xor)
// clang-format on

namespace heddle::test {

template <class T>
constexpr abi::Type element_type() {
  using abi::Type;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, __half>) return Type::f16;
  if (std::is_same_v<T, __nv_bfloat16>) return Type::bf16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::f32 : Type::f64;
  if (sizeof(T) == 1) return kSigned ? Type::i8 : Type::u8;
  if (sizeof(T) == 2) return kSigned ? Type::i16 : Type::u16;
  if (sizeof(T) == 4) return kSigned ? Type::i32 : Type::u32;
  return kSigned ? Type::i64 : Type::u64;
}

}  // namespace heddle::test
