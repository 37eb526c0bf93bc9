// The row of abi/types.hpp that a C++ type stands for.
#pragma once

#include <heddle/abi/call.hpp>
#include <heddle/abi/traits.hpp>

// Complete only in files that include CUDA's headers for them; <cuda_fp8.h> is slow to compile.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8x2_e4m3;
struct __nv_fp8x2_e5m2;
// NOLINTEND(bugprone-reserved-identifier)

namespace heddle {
namespace detail {

// clang-format off
template <class T> inline constexpr abi::Type kOtherType = abi::Type::other;
template <> inline constexpr abi::Type kOtherType<void> = abi::Type::bytes;
template <> inline constexpr abi::Type kOtherType<float> = abi::Type::f32;
template <> inline constexpr abi::Type kOtherType<double> = abi::Type::f64;
template <> inline constexpr abi::Type kOtherType<__half> = abi::Type::f16;
template <> inline constexpr abi::Type kOtherType<__nv_bfloat16> = abi::Type::bf16;
template <> inline constexpr abi::Type kOtherType<__nv_fp8_e4m3> = abi::Type::e4m3;
template <> inline constexpr abi::Type kOtherType<__nv_fp8_e5m2> = abi::Type::e5m2;
// clang-format on

template <class T, bool = meta::is_integral_v<T>>
inline constexpr abi::Type kTypeOf = kOtherType<T>;
template <class T>
inline constexpr abi::Type kTypeOf<T, true> =
    sizeof(T) > 8 ? abi::Type::other
                  : static_cast<abi::Type>(static_cast<int>(abi::Type::i8) + (meta::is_signed_v<T> ? 0 : 1) +
                                           (sizeof(T) == 8 ? 6 : static_cast<int>(sizeof(T) / 2 * 2)));

}  // namespace detail

template <class T>
inline constexpr abi::Type type_of = detail::kTypeOf<meta::remove_cv_t<T>>;

}  // namespace heddle
