// The built-in reduction operators, and the names under which they appear in reports.
#pragma once

#include <heddle/abi/type_of.hpp>
#include <heddle/instructions/arithmetic.cuh>

namespace heddle {
namespace detail {

// clang-format off
/// For a float narrower than fp32, the type that holds two of them.
template <class T> struct PairOf { using type = void; };
template <> struct PairOf<__half> { using type = __half2; };
template <> struct PairOf<__nv_bfloat16> { using type = __nv_bfloat162; };
template <> struct PairOf<__nv_fp8_e4m3> { using type = __nv_fp8x2_e4m3; };
template <> struct PairOf<__nv_fp8_e5m2> { using type = __nv_fp8x2_e5m2; };
// clang-format on

}  // namespace detail

template <class T>
inline constexpr bool is_narrow_float = !meta::is_void_v<typename detail::PairOf<meta::remove_cv_t<T>>::type>;
template <class T>
inline constexpr bool is_float = meta::is_floating_point_v<T> || is_narrow_float<T>;

/// A built-in operator. Integers wrap. Reductions of narrow floats run in fp32 and round once.
template <abi::Operator kOp>
struct Builtin {
  static constexpr abi::Operator id = kOp;

  template <class T>
  HEDDLE_DEVICE T operator()(T a, T b) const {
    using abi::Operator;
    if constexpr (kOp == Operator::bit_and || kOp == Operator::bit_or || kOp == Operator::bit_xor) {
      static_assert(meta::is_integral_v<T>, "heddle::And, Or and Xor take integers");
      return static_cast<T>(kOp == Operator::bit_and ? a & b : (kOp == Operator::bit_or ? a | b : a ^ b));
    } else if constexpr (meta::is_floating_point_v<T>) {
      return instr::exact<kOp>(a, b);
    } else if constexpr (is_narrow_float<T>) {
      return T(instr::exact<kOp>(static_cast<float>(a), static_cast<float>(b)));
    } else if constexpr (kOp == Operator::min) {
      return b < a ? b : a;
    } else if constexpr (kOp == Operator::max) {
      return a < b ? b : a;
    } else if constexpr (meta::is_integral_v<T>) {
      using Wrapping = decltype(meta::make_unsigned_t<T>{} + 0U);
      const auto x = static_cast<Wrapping>(a);
      const auto y = static_cast<Wrapping>(b);
      return static_cast<T>(kOp == Operator::sum ? x + y : x * y);
    } else if constexpr (kOp == Operator::sum) {
      return a + b;
    } else {
      return a * b;
    }
  }
};

using Sum = Builtin<abi::Operator::sum>;
using Prod = Builtin<abi::Operator::prod>;
using Min = Builtin<abi::Operator::min>;
using Max = Builtin<abi::Operator::max>;
using And = Builtin<abi::Operator::bit_and>;
using Or = Builtin<abi::Operator::bit_or>;
using Xor = Builtin<abi::Operator::bit_xor>;

/// A user's functor is `other`, unless this is specialised for it.
template <class Op>
inline constexpr abi::Operator operator_of = abi::Operator::other;
template <abi::Operator kOp>
inline constexpr abi::Operator operator_of<Builtin<kOp>> = kOp;

template <class Op>
inline constexpr bool is_builtin = meta::is_same_v<Op, Builtin<operator_of<Op>>>;
template <class Op>
inline constexpr bool is_bitwise =
    meta::is_same_v<Op, And> || meta::is_same_v<Op, Or> || meta::is_same_v<Op, Xor>;

namespace detail {

// The stream kernels choose their operator when they run, and overload these.

template <class Op>
HEDDLE_DEVICE abi::Operator id_of(const Op& /*op*/) {
  return operator_of<Op>;
}

/// What hardware is asked to do.
struct Combination {
  abi::Type type;
  abi::Operator op;
};
template <class T, class Op>
HEDDLE_DEVICE Combination combination_of(const T* /*elements*/, const Op& /*op*/) {
  return {type_of<T>, operator_of<Op>};
}

}  // namespace detail

}  // namespace heddle
