#include "tests/support/elements.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "tests/support/affine.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

struct TypeFacts {
  const char* name;
  size_t size;
  bool is_signed;
  int digits;  ///< of a floating type's significand
};

const TypeFacts& facts(Type type) {
  static constexpr std::array<TypeFacts, 16> kFacts{{
      {"bytes", 1, false, 0},
      {"i8", 1, true, 0},
      {"u8", 1, false, 0},
      {"i16", 2, true, 0},
      {"u16", 2, false, 0},
      {"i32", 4, true, 0},
      {"u32", 4, false, 0},
      {"i64", 8, true, 0},
      {"u64", 8, false, 0},
      {"f16", 2, true, 11},
      {"bf16", 2, true, 8},
      {"f32", 4, true, 24},
      {"f64", 8, true, 53},
      {"e4m3", 1, true, 4},
      {"e5m2", 1, true, 3},
      {"affine", 8, false, 0},
  }};
  static_assert(kFacts.size() == static_cast<size_t>(Type::other) + 1);
  return kFacts[static_cast<size_t>(type)];
}

Bits truncated(Type type, uint64_t value) { return value & (~0ULL >> (64 - 8 * size_of(type))); }

bool is_less(Type type, Bits a, Bits b) {
  const Bits sign = facts(type).is_signed ? 1ULL << (8 * size_of(type) - 1) : 0;
  return (a ^ sign) < (b ^ sign);
}

Bits combine_integers(Type type, Operator op, Bits a, Bits b) {
  switch (op) {
    case Operator::sum:
      return truncated(type, a + b);
    case Operator::prod:
      return truncated(type, a * b);
    case Operator::min:
      return is_less(type, b, a) ? b : a;
    case Operator::max:
      return is_less(type, a, b) ? b : a;
    case Operator::bit_and:
      return a & b;
    case Operator::bit_or:
      return a | b;
    case Operator::bit_xor:
      return a ^ b;
    case Operator::other:
      return std::bit_cast<Bits>(Compose{}(std::bit_cast<Affine>(a), std::bit_cast<Affine>(b)));
    default:
      throw std::invalid_argument("no such operator on integers");
  }
}

template <class Accumulator>
Bits fold_floats(Type type, Operator op, std::span<const Bits> inputs) {
  auto total = static_cast<Accumulator>(to_double(type, inputs[0]));
  for (const Bits input : inputs.subspan(1)) {
    const auto next = static_cast<Accumulator>(to_double(type, input));
    switch (op) {
      case Operator::sum:
        total += next;
        break;
      case Operator::prod:
        total *= next;
        break;
      case Operator::min:
        total = std::min(total, next);
        break;
      case Operator::max:
        total = std::max(total, next);
        break;
      default:
        throw std::invalid_argument("no such operator on floats");
    }
  }
  return from_double(type, total);
}

Bits exact_float(Type type, Operator op, uint64_t random) {
  if (op == Operator::prod) {
    constexpr std::array kFactors{1.0, -1.0, 2.0, -2.0, 0.5, -0.5};
    return from_double(type, kFactors[random % kFactors.size()]);
  }
  // Whole numbers that the type holds, and whose sum over 128 PEs the accumulator holds.
  const int digits = facts(type).digits;
  const int64_t most = int64_t{1} << (digits >= 24 ? digits - 8 : digits);
  return from_double(type, static_cast<double>(static_cast<int64_t>(random % (2 * most)) - most));
}

}  // namespace

size_t size_of(Type type) { return facts(type).size; }
bool is_floating(Type type) { return facts(type).digits != 0; }
const char* name_of(Type type) { return facts(type).name; }

const char* name_of(Operator op) {
  constexpr std::array kNames{
      "none",   "sum", "prod", "min", "max", "and", "or", "xor", "maxloc", "average", "premultiplied_sum",
      "compose"};
  static_assert(kNames.size() == static_cast<size_t>(Operator::other) + 1);
  return kNames.at(static_cast<size_t>(op));
}

Bits from_double(Type type, double value) {
  const auto narrow = static_cast<float>(value);
  switch (type) {
    case Type::f16:
      return static_cast<__half_raw>(__float2half_rn(narrow)).x;
    case Type::bf16:
      return static_cast<__nv_bfloat16_raw>(__float2bfloat16_rn(narrow)).x;
    case Type::f32:
      return std::bit_cast<uint32_t>(narrow);
    case Type::f64:
      return std::bit_cast<uint64_t>(value);
    case Type::e4m3:
      return __nv_cvt_float_to_fp8(narrow, __NV_SATFINITE, __NV_E4M3);
    case Type::e5m2:
      return __nv_cvt_float_to_fp8(narrow, __NV_SATFINITE, __NV_E5M2);
    default:
      throw std::invalid_argument("not a floating type");
  }
}

double to_double(Type type, Bits bits) {
  switch (type) {
    case Type::f16:
      return __half2float(__half_raw{static_cast<uint16_t>(bits)});
    case Type::bf16:
      return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case Type::f32:
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case Type::f64:
      return std::bit_cast<double>(bits);
    case Type::e4m3:
      return __half2float(__nv_cvt_fp8_to_halfraw(static_cast<uint8_t>(bits), __NV_E4M3));
    case Type::e5m2:
      return __half2float(__nv_cvt_fp8_to_halfraw(static_cast<uint8_t>(bits), __NV_E5M2));
    default:
      throw std::invalid_argument("not a floating type");
  }
}

Bits fold(Type type, Operator op, std::span<const Bits> inputs) {
  if (type == Type::f64) return fold_floats<double>(type, op, inputs);
  if (is_floating(type)) return fold_floats<float>(type, op, inputs);
  Bits total = inputs[0];
  for (const Bits input : inputs.subspan(1)) total = combine_integers(type, op, total, input);
  return total;
}

Bits exact_input(Type type, Operator op, uint64_t random) {
  if (is_floating(type) && op != Operator::none) return exact_float(type, op, random);
  // Shaped so that the result over many PEs still depends on each of them.
  const uint64_t sparse = random & mix(random) & mix(~random);
  switch (op) {
    case Operator::prod:
    case Operator::other:
      return truncated(type, random | 1);
    case Operator::bit_and:
      return truncated(type, ~sparse);
    case Operator::bit_or:
      return truncated(type, sparse);
    default:
      return truncated(type, random);
  }
}

Bits rounding_input(Type type, uint64_t random) {
  const double fraction = std::ldexp(static_cast<double>(static_cast<int64_t>(random)), -63);
  return from_double(type, std::ldexp(fraction, static_cast<int>(random % 13) - 6));
}

}  // namespace heddle::test
