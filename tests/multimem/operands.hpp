// Operands whose combination is exact in any order, and that combination on the host.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>
#include <heddle/abi/call.hpp>
#include <type_traits>
#include <vector>

#include "tests/support/data.hpp"

namespace heddle::test {

/// Integers take every bit pattern. Floats are small, of either sign; fp8 holds every sum of eight of its
/// own.
template <class T>
T operand(int pe, size_t index) {
  const uint64_t bits = noise(pe, index);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits);
  } else {
    constexpr int kLargest = sizeof(T) == 1 ? 1 : 15;
    return static_cast<T>(static_cast<float>(static_cast<int>(bits % (2 * kLargest + 1)) - kLargest));
  }
}

template <class T>
std::vector<T> operands(int pe, size_t count) {
  std::vector<T> result(count);
  for (size_t i = 0; i < count; ++i) result[i] = operand<T>(pe, i);
  return result;
}

template <class T>
T combined(abi::Operator op, T a, T b) {
  using abi::Operator;
  if constexpr (std::is_integral_v<T>) {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    if (op == Operator::sum) return static_cast<T>(x + y);
    if (op == Operator::bit_and) return static_cast<T>(x & y);
    if (op == Operator::bit_or) return static_cast<T>(x | y);
    if (op == Operator::bit_xor) return static_cast<T>(x ^ y);
    return (a < b) == (op == Operator::min) ? a : b;
  } else {
    const auto x = static_cast<float>(a);
    const auto y = static_cast<float>(b);
    if (op == Operator::sum) return static_cast<T>(x + y);
    if (op == Operator::prod) return static_cast<T>(x * y);
    return (x < y) == (op == Operator::min) ? a : b;
  }
}

/// `op` over the operands of PEs `first` up to `end`.
template <class T>
std::vector<T> combined_over(abi::Operator op, int first, int end, size_t count) {
  std::vector<T> result = operands<T>(first, count);
  for (int pe = first + 1; pe < end; ++pe) {
    for (size_t i = 0; i < count; ++i) result[i] = combined(op, result[i], operand<T>(pe, i));
  }
  return result;
}

using Bytes = std::vector<unsigned char>;

template <class T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const unsigned char*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

/// One operator on one type, with the type erased so that a test's body is compiled once.
struct Arithmetic {
  const char* type;
  abi::Operator op;
  /// The bytes of `combined_over`.
  Bytes (*over)(abi::Operator op, int first, int end, size_t bytes);

  [[nodiscard]] Bytes of(int pe, size_t bytes) const { return over(op, pe, pe + 1, bytes); }
};

template <class T>
Arithmetic arithmetic(const char* type, abi::Operator op) {
  return {type, op, [](abi::Operator with, int first, int end, size_t bytes) {
            return bytes_of(combined_over<T>(with, first, end, bytes / sizeof(T)));
          }};
}

}  // namespace heddle::test
