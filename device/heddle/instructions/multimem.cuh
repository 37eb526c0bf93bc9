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

#ifndef HEDDLE_EMULATOR
#define HEDDLE_ORDERING "C"(Spelling<Order>::text), "C"(ScopeSpelling<Order, Scope>::text)
#define HEDDLE_ELEMENT "C"(Spelling<Type>::text), "C"(PackSpelling<Type>::text)
#define HEDDLE_REDUCTION "C"(Spelling<Op>::text), "C"(Spelling<Partial>::text)
#endif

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
    asm volatile("multimem.ld_reduce%2%3.global%4%5%6%7 %0, [%1];"
                 : "=l"(value)
                 : "l"(address), HEDDLE_ORDERING, HEDDLE_REDUCTION, HEDDLE_ELEMENT
                 : "memory");
    memcpy(r, &value, 8);
  } else if constexpr (Bytes == 4) {
    asm volatile("multimem.ld_reduce%2%3.global%4%5%6%7 %0, [%1];"
                 : "=r"(r[0])
                 : "l"(address), HEDDLE_ORDERING, HEDDLE_REDUCTION, HEDDLE_ELEMENT
                 : "memory");
  } else if constexpr (Bytes == 8) {
    asm volatile("multimem.ld_reduce%3%4.global%5%6.v2%7%8 {%0, %1}, [%2];"
                 : "=r"(r[0]), "=r"(r[1])
                 : "l"(address), HEDDLE_ORDERING, HEDDLE_REDUCTION, HEDDLE_ELEMENT
                 : "memory");
  } else {
    asm volatile("multimem.ld_reduce%5%6.global%7%8.v4%9%10 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "l"(address), HEDDLE_ORDERING, HEDDLE_REDUCTION, HEDDLE_ELEMENT
                 : "memory");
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
    asm volatile("multimem.st%2%3.global.b32 [%0], %1;" ::"l"(address), "r"(r[0]), HEDDLE_ORDERING
                 : "memory");
  } else if constexpr (Bytes == 8) {
    uint64_t bits;
    memcpy(&bits, r, 8);
    asm volatile("multimem.st%2%3.global.b64 [%0], %1;" ::"l"(address), "l"(bits), HEDDLE_ORDERING
                 : "memory");
  } else {
    asm volatile("multimem.st%5%6.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(r[0]), "r"(r[1]),
                 "r"(r[2]), "r"(r[3]), HEDDLE_ORDERING
                 : "memory");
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
    asm volatile("multimem.red%2%3.global%4%5%6 [%0], %1;" ::"l"(address), "l"(bits), HEDDLE_ORDERING,
                 "C"(Spelling<Op>::text), HEDDLE_ELEMENT
                 : "memory");
  } else if constexpr (Bytes == 4) {
    asm volatile("multimem.red%2%3.global%4%5%6 [%0], %1;" ::"l"(address), "r"(r[0]), HEDDLE_ORDERING,
                 "C"(Spelling<Op>::text), HEDDLE_ELEMENT
                 : "memory");
  } else if constexpr (Bytes == 8) {
    asm volatile("multimem.red%3%4.global%5.v2%6%7 [%0], {%1, %2};" ::"l"(address), "r"(r[0]), "r"(r[1]),
                 HEDDLE_ORDERING, "C"(Spelling<Op>::text), HEDDLE_ELEMENT
                 : "memory");
  } else {
    asm volatile("multimem.red%5%6.global%7.v4%8%9 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(r[0]),
                 "r"(r[1]), "r"(r[2]), "r"(r[3]), HEDDLE_ORDERING, "C"(Spelling<Op>::text), HEDDLE_ELEMENT
                 : "memory");
  }
#endif
}

#undef HEDDLE_ORDERING
#undef HEDDLE_ELEMENT
#undef HEDDLE_REDUCTION

}  // namespace heddle::instr
