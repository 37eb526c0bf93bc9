// `multimem.ld_reduce`, `multimem.st` and `multimem.red`, and the table of their documented forms.
#pragma once

#include <heddle/instructions/memory.cuh>
#include <heddle/instructions/operands.cuh>
#include <heddle/instructions/thread.cuh>

#ifdef HEDDLE_EMULATOR
#include <heddle_emulator/multimem_hooks.hpp>
#endif

namespace heddle::instr {

/// Below sm_90 the wrappers still compile, and assert: no multicast address exists there.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
inline constexpr bool kHasMultimem = false;
#else
inline constexpr bool kHasMultimem = true;
#endif

/// Integers and f64 come one at a time; narrower floating types fill 4, 8 or 16 bytes.
__host__ __device__ constexpr bool multimem_has_width(Operand type, size_t bytes) {
  if (type == Operand::none) return false;
  if (is_64_bit(type)) return bytes == 8;
  return bytes == 4 || (!is_integer(type) && (bytes == 8 || bytes == 16));
}

/// ptxas also takes a 16-bit min and max, which the ISA does not document.
__host__ __device__ constexpr bool multimem_red_has(Operand type, abi::Operator op) {
  return is_integer(type) || (op == abi::Operator::sum && !is_fp8(type));
}

// clang-format off
#define HEDDLE_ACCESS(order, ...)                                                       \
  HEDDLE_SELECT(HEDDLE_WEAK_FORM(__VA_ARGS__) HEDDLE_SCOPED_FORMS(relaxed, __VA_ARGS__) \
                HEDDLE_SCOPED_FORMS(order, __VA_ARGS__))
#define HEDDLE_ST(...) HEDDLE_ACCESS(release, "multimem.st", ".global" __VA_ARGS__)
// `pack` fills a 32-bit register with narrow elements, and `vector` counts the registers.
#define HEDDLE_LD(op, type, pack, vector, ...) \
  HEDDLE_ACCESS(acquire, "multimem.ld_reduce", ".global" op vector type pack __VA_ARGS__)
#define HEDDLE_RED(op, type, pack, vector, ...)                                                         \
  HEDDLE_SELECT(HEDDLE_SCOPED_FORMS(relaxed, "multimem.red", ".global" op vector type pack __VA_ARGS__) \
                HEDDLE_SCOPED_FORMS(release, "multimem.red", ".global" op vector type pack __VA_ARGS__))
#define HEDDLE_LD_FLOATS(...)                                                \
  HEDDLE_SELECT(HEDDLE_SUM_FORM(f32, HEDDLE_LD, "", __VA_ARGS__)             \
                HEDDLE_NARROW_FORMS(f16, f32, HEDDLE_LD, "x2", __VA_ARGS__)  \
                HEDDLE_NARROW_FORMS(bf16, f32, HEDDLE_LD, "x2", __VA_ARGS__) \
                HEDDLE_NARROW_FORMS(e4m3, f16, HEDDLE_LD, "x4", __VA_ARGS__) \
                HEDDLE_NARROW_FORMS(e5m2, f16, HEDDLE_LD, "x4", __VA_ARGS__))
#define HEDDLE_RED_FLOATS(...)                                      \
  HEDDLE_SELECT(HEDDLE_SUM_FORM(f32, HEDDLE_RED, "", __VA_ARGS__)   \
                HEDDLE_SUM_FORM(f16, HEDDLE_RED, "x2", __VA_ARGS__) \
                HEDDLE_SUM_FORM(bf16, HEDDLE_RED, "x2", __VA_ARGS__))
// clang-format on

template <Operand Type, abi::Operator Op, PartialSum Partial, int Bytes, MemoryOrder Order, MemoryScope Scope>
HEDDLE_DEVICE Word<Bytes> multimem_ld_reduce([[maybe_unused]] const void* address) {
  Word<Bytes> result{};
#ifdef HEDDLE_EMULATOR
  emulator::multimem_load_reduce(&result, address, Bytes, Spelling<Type>::hook, Spelling<Op>::hook,
                                 Spelling<Partial>::hook, Spelling<Order>::hook);
#else
  uint32_t r[4];
  if constexpr (!kHasMultimem) {
    end_kernel("heddle: multimem.ld_reduce needs sm_90");
  } else if constexpr (is_64_bit(Type)) {
    uint64_t value;
    HEDDLE_SELECT(HEDDLE_64_BIT_FORMS(HEDDLE_LD, "", "", " %0, [%1];" : "=l"(value) : "l"(address)));
    memcpy(r, &value, 8);
  } else if constexpr (is_integer(Type)) {
    HEDDLE_SELECT(HEDDLE_32_BIT_FORMS(HEDDLE_LD, "", "", " %0, [%1];" : "=r"(r[0]) : "l"(address)));
  } else if constexpr (Bytes == 4) {
    HEDDLE_LD_FLOATS("", " %0, [%1];" : "=r"(r[0]) : "l"(address));
  } else if constexpr (Bytes == 8) {
    HEDDLE_LD_FLOATS(".v2", " {%0, %1}, [%2];" : "=r"(r[0]), "=r"(r[1]) : "l"(address));
  } else {
    HEDDLE_LD_FLOATS(".v4", " {%0, %1, %2, %3}, [%4];" : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]),
                     "=r"(r[3]) : "l"(address));
  }
  if constexpr (kHasMultimem) memcpy(&result, r, Bytes);
#endif
  return result;
}

/// Stores raw bits. Eight bytes are one indivisible element; sixteen have no integer form and go as four f32.
template <int Bytes, MemoryOrder Order, MemoryScope Scope>
HEDDLE_DEVICE void multimem_st([[maybe_unused]] void* address, const void* value) {
#ifdef HEDDLE_EMULATOR
  constexpr Operand kType = Bytes == 4 ? Operand::b32 : (Bytes == 8 ? Operand::b64 : Operand::f32);
  emulator::multimem_store(address, value, Bytes, Spelling<kType>::hook, Spelling<Order>::hook);
#else
  uint32_t r[4];
  memcpy(r, value, Bytes);
  if constexpr (!kHasMultimem) {
    end_kernel("heddle: multimem.st needs sm_90");
  } else if constexpr (Bytes == 4) {
    HEDDLE_ST(".b32 [%0], %1;" ::"l"(address), "r"(r[0]));
  } else if constexpr (Bytes == 8) {
    uint64_t bits;
    memcpy(&bits, r, 8);
    HEDDLE_ST(".b64 [%0], %1;" ::"l"(address), "l"(bits));
  } else {
    HEDDLE_ST(".v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]));
  }
#endif
}

template <Operand Type, abi::Operator Op, int Bytes, MemoryOrder Order, MemoryScope Scope>
HEDDLE_DEVICE void multimem_red([[maybe_unused]] void* address, const void* value) {
#ifdef HEDDLE_EMULATOR
  emulator::multimem_reduce(address, value, Bytes, Spelling<Type>::hook, Spelling<Op>::hook,
                            Spelling<Order>::hook);
#else
  uint32_t r[4];
  memcpy(r, value, Bytes);
  if constexpr (!kHasMultimem) {
    end_kernel("heddle: multimem.red needs sm_90");
  } else if constexpr (is_64_bit(Type)) {
    uint64_t bits;
    memcpy(&bits, r, 8);
    HEDDLE_SELECT(HEDDLE_64_BIT_FORMS(HEDDLE_RED, "", "", " [%0], %1;" ::"l"(address), "l"(bits)));
  } else if constexpr (is_integer(Type)) {
    HEDDLE_SELECT(HEDDLE_32_BIT_FORMS(HEDDLE_RED, "", "", " [%0], %1;" ::"l"(address), "r"(r[0])));
  } else if constexpr (Bytes == 4) {
    HEDDLE_RED_FLOATS("", " [%0], %1;" ::"l"(address), "r"(r[0]));
  } else if constexpr (Bytes == 8) {
    HEDDLE_RED_FLOATS(".v2", " [%0], {%1, %2};" ::"l"(address), "r"(r[0]), "r"(r[1]));
  } else {
    HEDDLE_RED_FLOATS(".v4", " [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(r[0]), "r"(r[1]), "r"(r[2]),
                      "r"(r[3]));
  }
#endif
}

#undef HEDDLE_ACCESS
#undef HEDDLE_ST
#undef HEDDLE_LD
#undef HEDDLE_RED
#undef HEDDLE_LD_FLOATS
#undef HEDDLE_RED_FLOATS

}  // namespace heddle::instr
