// The qualifiers of multimem, bulk and fabric instructions, and how PTX and the emulator spell each.
// The wrappers splice these spellings into one asm statement per shape, through the "C" constraint.
#pragma once

#include <heddle/abi/call.hpp>
#include <heddle/instructions/config.cuh>

#ifdef HEDDLE_EMULATOR
#include <heddle_emulator/memory_hooks.hpp>
#include <heddle_emulator/operands.hpp>
#endif

namespace heddle {

enum class MemoryOrder : uint8_t { weak, relaxed, acquire, release };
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

__host__ __device__ constexpr bool is_bitwise(abi::Operator op) {
  return op == abi::Operator::bit_and || op == abi::Operator::bit_or || op == abi::Operator::bit_xor;
}
__host__ __device__ constexpr bool is_ordering(abi::Operator op) {
  return op == abi::Operator::min || op == abi::Operator::max;
}
__host__ __device__ constexpr bool is_integer(abi::Type type) {
  return type >= abi::Type::i8 && type <= abi::Type::u64;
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

/// `Spelling<Value>::text` is the qualifier in PTX, and `::hook` the emulator's name for it.
template <auto Value>
struct Spelling;

#ifdef HEDDLE_EMULATOR
#define HEDDLE_SPELL(value, ptx, emulated)           \
  template <>                                        \
  struct Spelling<value> {                           \
    static constexpr auto hook = emulator::emulated; \
  };
#else
#define HEDDLE_SPELL(value, ptx, emulated) \
  template <>                              \
  struct Spelling<value> {                 \
    static constexpr char text[] = ptx;    \
  };
#endif

// clang-format off
HEDDLE_SPELL(Operand::b32,  ".b32",  Element::b32)
HEDDLE_SPELL(Operand::b64,  ".b64",  Element::b64)
HEDDLE_SPELL(Operand::u32,  ".u32",  Element::u32)
HEDDLE_SPELL(Operand::s32,  ".s32",  Element::s32)
HEDDLE_SPELL(Operand::u64,  ".u64",  Element::u64)
HEDDLE_SPELL(Operand::s64,  ".s64",  Element::s64)
HEDDLE_SPELL(Operand::f16,  ".f16",  Element::f16)
HEDDLE_SPELL(Operand::bf16, ".bf16", Element::bf16)
HEDDLE_SPELL(Operand::f32,  ".f32",  Element::f32)
HEDDLE_SPELL(Operand::f64,  ".f64",  Element::f64)
HEDDLE_SPELL(Operand::e4m3, ".e4m3", Element::e4m3)
HEDDLE_SPELL(Operand::e5m2, ".e5m2", Element::e5m2)

HEDDLE_SPELL(abi::Operator::sum,     ".add", Reduction::add)
HEDDLE_SPELL(abi::Operator::min,     ".min", Reduction::min)
HEDDLE_SPELL(abi::Operator::max,     ".max", Reduction::max)
HEDDLE_SPELL(abi::Operator::bit_and, ".and", Reduction::bit_and)
HEDDLE_SPELL(abi::Operator::bit_or,  ".or",  Reduction::bit_or)
HEDDLE_SPELL(abi::Operator::bit_xor, ".xor", Reduction::bit_xor)

HEDDLE_SPELL(PartialSum::element, "",          Accumulate::element)
HEDDLE_SPELL(PartialSum::f16,     ".acc::f16", Accumulate::f16)
HEDDLE_SPELL(PartialSum::f32,     ".acc::f32", Accumulate::f32)

HEDDLE_SPELL(MemoryOrder::weak,    ".weak",    Order::weak)
HEDDLE_SPELL(MemoryOrder::relaxed, ".relaxed", Order::relaxed)
HEDDLE_SPELL(MemoryOrder::acquire, ".acquire", Order::acquire)
HEDDLE_SPELL(MemoryOrder::release, ".release", Order::release)
// clang-format on

#ifndef HEDDLE_EMULATOR
/// Qualifiers that the emulator has no use for.
enum class Suffix : uint8_t { none, x2, x4, noftz, multimem };

#define HEDDLE_SPELL_PTX(value, ptx) HEDDLE_SPELL(value, ptx, )
// clang-format off
HEDDLE_SPELL_PTX(MemoryScope::block,   ".cta")
HEDDLE_SPELL_PTX(MemoryScope::cluster, ".cluster")
HEDDLE_SPELL_PTX(MemoryScope::device,  ".gpu")
HEDDLE_SPELL_PTX(MemoryScope::system,  ".sys")

HEDDLE_SPELL_PTX(Suffix::none,     "")
HEDDLE_SPELL_PTX(Suffix::x2,       "x2")
HEDDLE_SPELL_PTX(Suffix::x4,       "x4")
HEDDLE_SPELL_PTX(Suffix::noftz,    ".noftz")
HEDDLE_SPELL_PTX(Suffix::multimem, ".multimem")
// clang-format on
#undef HEDDLE_SPELL_PTX

/// A weak access has no scope.
template <MemoryOrder Order, MemoryScope Scope>
struct ScopeSpelling : Spelling<Scope> {};
template <MemoryScope Scope>
struct ScopeSpelling<MemoryOrder::weak, Scope> : Spelling<Suffix::none> {};

/// What packs narrow elements into 32-bit registers: f16x2, e4m3x4.
template <Operand Type>
using PackSpelling = Spelling<is_16_bit(Type) ? Suffix::x2 : (is_fp8(Type) ? Suffix::x4 : Suffix::none)>;
#endif
#undef HEDDLE_SPELL

}  // namespace heddle::instr
