// The element types of the NVSHMEM API. A list calls X(spelling, type, extra...) once per type. Valid C.
#pragma once

// clang-format off

// CUDA defines its 16-bit floats for C++ only.
#ifdef __cplusplus
#define HEDDLE_HALF_TYPE(X, ...) X(half, __half, __VA_ARGS__)
#define HEDDLE_HALF_TYPES(X, ...) HEDDLE_HALF_TYPE(X, __VA_ARGS__) X(bfloat16, __nv_bfloat16, __VA_ARGS__)
#else
#define HEDDLE_HALF_TYPE(X, ...)
#define HEDDLE_HALF_TYPES(X, ...)
#endif

#define HEDDLE_FLOAT_TYPES(X, ...) X(float, float, __VA_ARGS__) X(double, double, __VA_ARGS__)

#define HEDDLE_SIGNED_WORD_TYPES(X, ...) \
  X(int, int, __VA_ARGS__) X(long, long, __VA_ARGS__) X(longlong, long long, __VA_ARGS__)

#define HEDDLE_BITWISE_ATOMIC_TYPES(X, ...)                                 \
  X(uint, unsigned int, __VA_ARGS__) X(ulong, unsigned long, __VA_ARGS__)   \
  X(ulonglong, unsigned long long, __VA_ARGS__)                             \
  X(int32, int32_t, __VA_ARGS__) X(int64, int64_t, __VA_ARGS__)             \
  X(uint32, uint32_t, __VA_ARGS__) X(uint64, uint64_t, __VA_ARGS__)

#define HEDDLE_STANDARD_ATOMIC_TYPES(X, ...)                                           \
  HEDDLE_BITWISE_ATOMIC_TYPES(X, __VA_ARGS__) HEDDLE_SIGNED_WORD_TYPES(X, __VA_ARGS__) \
  X(size, size_t, __VA_ARGS__) X(ptrdiff, ptrdiff_t, __VA_ARGS__)

#define HEDDLE_FLOAT_ATOMIC_TYPES(X, ...) HEDDLE_HALF_TYPE(X, __VA_ARGS__) HEDDLE_FLOAT_TYPES(X, __VA_ARGS__)

#define HEDDLE_EXTENDED_ATOMIC_TYPES(X, ...) \
  HEDDLE_STANDARD_ATOMIC_TYPES(X, __VA_ARGS__) HEDDLE_FLOAT_ATOMIC_TYPES(X, __VA_ARGS__)

#define HEDDLE_WAIT_TYPES(X, ...)              \
  HEDDLE_STANDARD_ATOMIC_TYPES(X, __VA_ARGS__) \
  X(short, short, __VA_ARGS__) X(ushort, unsigned short, __VA_ARGS__)

#define HEDDLE_BITWISE_REDUCE_TYPES(X, ...)                                   \
  HEDDLE_BITWISE_ATOMIC_TYPES(X, __VA_ARGS__) X(size, size_t, __VA_ARGS__)    \
  X(uchar, unsigned char, __VA_ARGS__) X(ushort, unsigned short, __VA_ARGS__) \
  X(int8, int8_t, __VA_ARGS__) X(int16, int16_t, __VA_ARGS__)                 \
  X(uint8, uint8_t, __VA_ARGS__) X(uint16, uint16_t, __VA_ARGS__)

#define HEDDLE_REDUCE_TYPES(X, ...)                                                        \
  HEDDLE_BITWISE_REDUCE_TYPES(X, __VA_ARGS__) HEDDLE_SIGNED_WORD_TYPES(X, __VA_ARGS__)     \
  X(char, char, __VA_ARGS__) X(schar, signed char, __VA_ARGS__) X(short, short, __VA_ARGS__) \
  HEDDLE_HALF_TYPES(X, __VA_ARGS__) HEDDLE_FLOAT_TYPES(X, __VA_ARGS__)

#define HEDDLE_RMA_TYPES(X, ...) HEDDLE_REDUCE_TYPES(X, __VA_ARGS__) X(ptrdiff, ptrdiff_t, __VA_ARGS__)

/// The untyped transfers: X(bits, bytes, extra...).
#define HEDDLE_WIDTHS(X, ...) \
  X(8, 1, __VA_ARGS__) X(16, 2, __VA_ARGS__) X(32, 4, __VA_ARGS__) X(64, 8, __VA_ARGS__) X(128, 16, __VA_ARGS__)

// clang-format on
