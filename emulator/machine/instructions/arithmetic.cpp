#include "emulator/machine/instructions/arithmetic.hpp"

#include <cuda_fp8.h>

#include <array>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "emulator/machine/instructions/refusal.hpp"

namespace heddle::emulator::machine {
namespace {

template <class... Elements>
constexpr unsigned set_of(Elements... elements) {
  return (0U | ... | (1U << static_cast<unsigned>(elements)));
}

using enum Element;
constexpr unsigned kBits = set_of(b32, b64);
constexpr unsigned kIntegers = set_of(u32, s32, u64, s64);
constexpr unsigned kHalves = set_of(f16, bf16);
constexpr unsigned kEights = set_of(e4m3, e5m2);
constexpr unsigned kCommonSums = set_of(u32, u64, f32) | kHalves;

struct Forms {
  unsigned add;
  unsigned min_max;
  bool accumulates;
};

/// By Family.
constexpr std::array kForms{
    Forms{kCommonSums | set_of(s32, f64) | kEights, kIntegers | kHalves | kEights, true},
    Forms{kCommonSums | set_of(s32, f64), kIntegers, false},
    Forms{kCommonSums | set_of(s32, f64), kIntegers | kHalves, false},
    Forms{kCommonSums | set_of(f64), kIntegers | kHalves, false},
    Forms{kCommonSums | kEights, kIntegers | kHalves | kEights, true},
};

constexpr std::array kElementNames{"b32", "b64",  "u32", "s32", "u64",  "s64",
                                   "f16", "bf16", "f32", "f64", "e4m3", "e5m2"};
constexpr std::array kReductionNames{"add", "min", "max", "and", "or", "xor"};
constexpr std::array kAccumulateNames{"", ".acc::f16", ".acc::f32"};

template <class T>
T read(const char* address) {
  T value;
  std::memcpy(static_cast<void*>(&value), address, sizeof value);
  return value;
}

template <class T>
T apply(Reduction reduction, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    using Unsigned = std::make_unsigned_t<T>;
    switch (reduction) {
      case Reduction::add:
        return static_cast<T>(static_cast<Unsigned>(a) + static_cast<Unsigned>(b));
      case Reduction::min:
        return std::min(a, b);
      case Reduction::max:
        return std::max(a, b);
      case Reduction::bit_and:
        return a & b;
      case Reduction::bit_or:
        return a | b;
      default:
        return a ^ b;
    }
  } else {
    if (reduction == Reduction::add) return a + b;
    return reduction == Reduction::min ? std::fmin(a, b) : std::fmax(a, b);
  }
}

/// Computes in `Wide`, and rounds each partial result to `Partial`.
template <class T, class Partial = T, class Wide = T>
void fold(void* result, std::span<const char* const> sources, size_t bytes, Reduction reduction) {
  for (size_t at = 0; at < bytes; at += sizeof(T)) {
    auto total = static_cast<Wide>(read<T>(sources[0] + at));
    for (const char* source : sources.subspan(1)) {
      const auto next = static_cast<Wide>(read<T>(source + at));
      total = static_cast<Wide>(static_cast<Partial>(apply(reduction, total, next)));
    }
    const T rounded(total);
    std::memcpy(static_cast<char*>(result) + at, &rounded, sizeof rounded);
  }
}

using Fold = void (*)(void*, std::span<const char* const>, size_t, Reduction);

Fold fold_for(Arithmetic arithmetic) {
  const bool wide = arithmetic.accumulate != Accumulate::element;
  switch (arithmetic.element) {
    case b32:
    case u32:
      return fold<uint32_t>;
    case b64:
    case u64:
      return fold<uint64_t>;
    case s32:
      return fold<int32_t>;
    case s64:
      return fold<int64_t>;
    case f32:
      return fold<float>;
    case f64:
      return fold<double>;
    case f16:
      return wide ? fold<__half, float, float> : fold<__half, __half, float>;
    case bf16:
      return wide ? fold<__nv_bfloat16, float, float> : fold<__nv_bfloat16, __nv_bfloat16, float>;
    case e4m3:
      return wide ? fold<__nv_fp8_e4m3, __half, float> : fold<__nv_fp8_e4m3, __nv_fp8_e4m3, float>;
    default:
      return wide ? fold<__nv_fp8_e5m2, __half, float> : fold<__nv_fp8_e5m2, __nv_fp8_e5m2, float>;
  }
}

template <class Word>
Word without_subnormal_floats(Word word) {
  for (size_t shift = 0; shift < 8 * sizeof(Word); shift += 32) {
    if ((word >> shift & 0x7f800000) == 0) word &= ~(uint64_t{0x007fffff} << shift);
  }
  return word;
}

template <class Word>
Word reduce_word(Word* address, Word operand, Arithmetic arithmetic) {
  const auto flushed = [&](Word word) {
    return arithmetic.element == f32 ? without_subnormal_floats(word) : word;
  };
  Word seen = __atomic_load_n(address, __ATOMIC_RELAXED);
  Word result = 0;
  do {
    const std::array pair{flushed(seen), flushed(operand)};
    const std::array sources{reinterpret_cast<const char*>(pair.data()),
                             reinterpret_cast<const char*>(&pair[1])};
    combine(&result, sources, sizeof(Word), arithmetic);
  } while (!__atomic_compare_exchange_n(address, &seen, flushed(result), true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED));
  return seen;
}

template <class Word>
Word apply(Atomic op, Word* address, Word value, Word expected) {
  std::atomic_ref<Word> word(*address);
  switch (op) {
    case Atomic::add:
      return word.fetch_add(value);
    case Atomic::float_add: {
      const Element element = sizeof(Word) == 2   ? Element::f16
                              : sizeof(Word) == 4 ? Element::f32
                                                  : Element::f64;
      return static_cast<Word>(
          reduce_in_memory(reinterpret_cast<char*>(address), value, sizeof(Word), {element, Reduction::add}));
    }
    case Atomic::bit_and:
      return word.fetch_and(value);
    case Atomic::bit_or:
      return word.fetch_or(value);
    case Atomic::bit_xor:
      return word.fetch_xor(value);
    case Atomic::exchange:
      return word.exchange(value);
    default:
      word.compare_exchange_strong(expected, value);
      return expected;
  }
}

}  // namespace

size_t size_of(Element element) {
  if ((set_of(element) & kEights) != 0) return 1;
  if ((set_of(element) & kHalves) != 0) return 2;
  return (set_of(element) & set_of(b64, u64, s64, f64)) != 0 ? 8 : 4;
}

void check_form(const char* instruction, Family family, Arithmetic arithmetic) {
  const Forms& forms = kForms[static_cast<size_t>(family)];
  unsigned allowed = kBits;
  if (arithmetic.reduction == Reduction::add) allowed = forms.add;
  if (arithmetic.reduction == Reduction::min || arithmetic.reduction == Reduction::max)
    allowed = forms.min_max;
  if (arithmetic.accumulate != Accumulate::element) {
    const bool possible = forms.accumulates && arithmetic.reduction == Reduction::add;
    const unsigned widened = arithmetic.accumulate == Accumulate::f32 ? kHalves : kEights;
    allowed = possible ? widened : 0;
  }
  check((allowed & set_of(arithmetic.element)) != 0, Trap::instruction, instruction, "PTX has no form .",
        kReductionNames[static_cast<size_t>(arithmetic.reduction)],
        kAccumulateNames[static_cast<size_t>(arithmetic.accumulate)], ".",
        kElementNames[static_cast<size_t>(arithmetic.element)]);
}

void combine(void* result, std::span<const char* const> sources, size_t bytes, Arithmetic arithmetic) {
  fold_for(arithmetic)(result, sources, bytes, arithmetic.reduction);
}

uint64_t reduce_in_memory(char* address, uint64_t operand, size_t bytes, Arithmetic arithmetic) {
  if (bytes == 8) return reduce_word(reinterpret_cast<uint64_t*>(address), operand, arithmetic);
  if (bytes == 4)
    return reduce_word(reinterpret_cast<uint32_t*>(address), static_cast<uint32_t>(operand), arithmetic);
  return reduce_word(reinterpret_cast<uint16_t*>(address), static_cast<uint16_t>(operand), arithmetic);
}

uint64_t update_in_memory(Atomic op, char* address, size_t bytes, uint64_t value, uint64_t expected) {
  const auto apply_as = [&]<class Word>(Word word) -> uint64_t {
    return apply(op, reinterpret_cast<Word*>(address), word, static_cast<Word>(expected));
  };
  if (bytes == 8) return apply_as(value);
  return bytes == 4 ? apply_as(static_cast<uint32_t>(value)) : apply_as(static_cast<uint16_t>(value));
}

}  // namespace heddle::emulator::machine
