// The qualifiers of multimem, bulk and fabric instructions, and how PTX and the emulator spell each.
#pragma once

#include <heddle/abi/call.hpp>
#include <heddle/instructions/config.cuh>

#ifdef HEDDLE_EMULATOR
#include <heddle_emulator/memory_hooks.hpp>
#include <heddle_emulator/operands.hpp>
#endif

namespace heddle {

enum class MemoryOrder : uint8_t { weak, relaxed, acquire, release, acq_rel };
/// The threads that an ordered access synchronises with. Only `system` includes other PEs.
enum class MemoryScope : uint8_t { block, cluster, device, system };
/// The precision of partial sums in the switch. Other operators and wider types are not affected.
enum class Accumulation : uint8_t {
  wide,     ///< fp32 for half and bf16, half for fp8
  element,  ///< rounded to the element type after every addition
};

}  // namespace heddle

namespace heddle::instr {

/// A PTX type, named by its element.
enum class Operand : uint8_t { b32, b64, u32, s32, u64, s64, f16, bf16, f32, f64, e4m3, e5m2, none };
/// The `.acc::` qualifier.
enum class PartialSum : uint8_t { element, f16, f32 };

// What the target being compiled has. nvcc's host pass checks device code too, so it must allow everything.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH_FAMILY_SPECIFIC__ + 0 >= 1000
inline constexpr bool kHasFamilyForms = true;  ///< sm_100a, sm_100f and their successors
#else
inline constexpr bool kHasFamilyForms = false;
#endif

using abi::is_bitwise;
using abi::is_integer;
__host__ __device__ constexpr bool is_ordering(abi::Operator op) {
  return op == abi::Operator::min || op == abi::Operator::max;
}
__host__ __device__ constexpr bool is_integer(Operand operand) { return operand <= Operand::s64; }
__host__ __device__ constexpr bool is_16_bit(Operand operand) {
  return operand == Operand::f16 || operand == Operand::bf16;
}
__host__ __device__ constexpr bool is_fp8(Operand operand) {
  return operand == Operand::e4m3 || operand == Operand::e5m2;
}
__host__ __device__ constexpr bool is_64_bit(Operand operand) {
  return operand == Operand::b64 || operand == Operand::u64 || operand == Operand::s64 ||
         operand == Operand::f64;
}

/// The PTX type under which hardware applies `op` to `type`, or `none`. Bitwise operators ignore where
/// elements end, so they serve integers of every size, in words of `word_bytes`.
__host__ __device__ constexpr Operand operand_for(abi::Type type, abi::Operator op, size_t word_bytes) {
  const bool sum = op == abi::Operator::sum;
  if (is_bitwise(op) && is_integer(type)) return word_bytes == 8 ? Operand::b64 : Operand::b32;
  if (!sum && !is_ordering(op)) return Operand::none;
  // clang-format off
  switch (type) {
    case abi::Type::i32:  return Operand::s32;
    case abi::Type::u32:  return Operand::u32;
    case abi::Type::i64:  return sum ? Operand::u64 : Operand::s64;  // PTX has no signed 64-bit add
    case abi::Type::u64:  return Operand::u64;
    case abi::Type::f16:  return Operand::f16;
    case abi::Type::bf16: return Operand::bf16;
    case abi::Type::f32:  return sum ? Operand::f32 : Operand::none;
    case abi::Type::f64:  return sum ? Operand::f64 : Operand::none;
    case abi::Type::e4m3: return Operand::e4m3;
    case abi::Type::e5m2: return Operand::e5m2;
    default:              return Operand::none;
  }
  // clang-format on
}

__host__ __device__ constexpr PartialSum partial_sum_for(Operand operand, abi::Operator op,
                                                         Accumulation choice) {
  if (op != abi::Operator::sum || choice == Accumulation::element) return PartialSum::element;
  if (is_16_bit(operand)) return PartialSum::f32;
  return is_fp8(operand) ? PartialSum::f16 : PartialSum::element;
}

#ifdef HEDDLE_EMULATOR
/// `Spelling<Value>::hook` is the emulator's name for a qualifier.
template <auto Value>
struct Spelling;

#define HEDDLE_SPELL(value, emulated)                \
  template <>                                        \
  struct Spelling<value> {                           \
    static constexpr auto hook = emulator::emulated; \
  };
// clang-format off
HEDDLE_SPELL(Operand::b32,  Element::b32)
HEDDLE_SPELL(Operand::b64,  Element::b64)
HEDDLE_SPELL(Operand::u32,  Element::u32)
HEDDLE_SPELL(Operand::s32,  Element::s32)
HEDDLE_SPELL(Operand::u64,  Element::u64)
HEDDLE_SPELL(Operand::s64,  Element::s64)
HEDDLE_SPELL(Operand::f16,  Element::f16)
HEDDLE_SPELL(Operand::bf16, Element::bf16)
HEDDLE_SPELL(Operand::f32,  Element::f32)
HEDDLE_SPELL(Operand::f64,  Element::f64)
HEDDLE_SPELL(Operand::e4m3, Element::e4m3)
HEDDLE_SPELL(Operand::e5m2, Element::e5m2)

HEDDLE_SPELL(abi::Operator::sum,     Reduction::add)
HEDDLE_SPELL(abi::Operator::min,     Reduction::min)
HEDDLE_SPELL(abi::Operator::max,     Reduction::max)
HEDDLE_SPELL(abi::Operator::bit_and, Reduction::bit_and)
HEDDLE_SPELL(abi::Operator::bit_or,  Reduction::bit_or)
HEDDLE_SPELL(abi::Operator::bit_xor, Reduction::bit_xor)

HEDDLE_SPELL(PartialSum::element, Accumulate::element)
HEDDLE_SPELL(PartialSum::f16,     Accumulate::f16)
HEDDLE_SPELL(PartialSum::f32,     Accumulate::f32)

HEDDLE_SPELL(MemoryOrder::weak,    Order::weak)
HEDDLE_SPELL(MemoryOrder::relaxed, Order::relaxed)
HEDDLE_SPELL(MemoryOrder::acquire, Order::acquire)
HEDDLE_SPELL(MemoryOrder::release, Order::release)
#undef HEDDLE_SPELL

#else
// clang takes only string literals as asm text, so each form of an instruction needs its own statement.
// The macros below are lists of forms. Each expands to `if constexpr (...) {...} else` branches that test the
// wrapper's template parameters `Type`, `Op`, `Partial`, `Order` and `Scope`. Lists join by juxtaposition.

/// Runs the branch of `forms` that matches. If none does, ptxas refuses the kernel.
#define HEDDLE_SELECT(forms) forms asm volatile("heddle.no_such_form;")

// These take `X, more...`, and their branches run `X(".add", ".u32", more...)`.
#define HEDDLE_FORM(type, op, ptx, X, ...) \
  if constexpr (Type == Operand::type && Op == abi::Operator::op) { X(ptx, "." #type, __VA_ARGS__); } else
#define HEDDLE_SUM_FORM(type, ...) HEDDLE_FORM(type, sum, ".add", __VA_ARGS__)
#define HEDDLE_MIN_MAX_FORMS(type, ...) \
  HEDDLE_FORM(type, min, ".min", __VA_ARGS__) HEDDLE_FORM(type, max, ".max", __VA_ARGS__)
#define HEDDLE_INTEGER_FORMS(bits, ...)                                                       \
  HEDDLE_SUM_FORM(u##bits, __VA_ARGS__) HEDDLE_FORM(b##bits, bit_and, ".and", __VA_ARGS__)    \
  HEDDLE_MIN_MAX_FORMS(u##bits, __VA_ARGS__) HEDDLE_FORM(b##bits, bit_or, ".or", __VA_ARGS__) \
  HEDDLE_MIN_MAX_FORMS(s##bits, __VA_ARGS__) HEDDLE_FORM(b##bits, bit_xor, ".xor", __VA_ARGS__)
#define HEDDLE_32_BIT_FORMS(...) HEDDLE_INTEGER_FORMS(32, __VA_ARGS__) HEDDLE_SUM_FORM(s32, __VA_ARGS__)
#define HEDDLE_64_BIT_FORMS(...) HEDDLE_INTEGER_FORMS(64, __VA_ARGS__) HEDDLE_SUM_FORM(f64, __VA_ARGS__)
/// What the switch computes of a narrow float as it loads. `wide` is the type's wider partial sum.
#define HEDDLE_NARROW_FORMS(type, wide, X, ...)                         \
  if constexpr (Type == Operand::type && Partial == PartialSum::wide) { \
    X(".add.acc::" #wide, "." #type, __VA_ARGS__);                      \
  } else HEDDLE_SUM_FORM(type, X, __VA_ARGS__) HEDDLE_MIN_MAX_FORMS(type, X, __VA_ARGS__)

// These take the asm text before the ordering, then the text after it with the operands.
#define HEDDLE_ORDERED_FORM(condition, ordering, before, ...) \
  if constexpr (condition) { asm volatile(before ordering __VA_ARGS__ : "memory"); } else
#define HEDDLE_WEAK_FORM(...) HEDDLE_ORDERED_FORM(Order == MemoryOrder::weak, ".weak", __VA_ARGS__)
#define HEDDLE_SCOPED_FORMS(order, ...)                                                       \
  if constexpr (Order == MemoryOrder::order) {                                                \
    HEDDLE_ORDERED_FORM(Scope == MemoryScope::block,   "." #order ".cta",     __VA_ARGS__)    \
    HEDDLE_ORDERED_FORM(Scope == MemoryScope::cluster, "." #order ".cluster", __VA_ARGS__)    \
    HEDDLE_ORDERED_FORM(Scope == MemoryScope::device,  "." #order ".gpu",     __VA_ARGS__)    \
    HEDDLE_ORDERED_FORM(Scope == MemoryScope::system,  "." #order ".sys",     __VA_ARGS__) {} \
  } else
// clang-format on
#endif

}  // namespace heddle::instr
