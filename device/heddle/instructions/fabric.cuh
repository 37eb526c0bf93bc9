// `fabric.*`: transfers between shared memory and a logical endpoint, and the fabric proxy's fences.
// Where `kHasFabric` is false these compile to nothing, and no caller reaches them.
#pragma once

#include <heddle/instructions/bulk.cuh>

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1305
#define HEDDLE_FROM_CUDA_13_5 1
#else
#define HEDDLE_FROM_CUDA_13_5 0
#endif

namespace heddle::instr {

#ifdef HEDDLE_EMULATOR
inline constexpr bool kHasFabricAtomics = kHasFabric;
inline constexpr bool kPullsAreHeavy = false;
#else
/// CUDA 13.4 has `fabric.try_atom` too, but is reported to miscompile it at an offset within the 16 bytes.
inline constexpr bool kHasFabricAtomics = kHasFabric && HEDDLE_FROM_CUDA_13_5 != 0;
/// ptxas 13.5 unrolls each pull-reduction 32 times: 32 or 64 registers for integers, and 128 for floats.
inline constexpr bool kPullsAreHeavy = HEDDLE_FROM_CUDA_13_5 != 0;
#endif

inline constexpr uint16_t kEveryByte = 0xffff;
inline constexpr uint64_t kUncounted = ~uint64_t{0};

/// The `[le, off]` of an instruction. A multicast endpoint takes the `.multimem` forms, and only those.
struct FabricAddress {
  uint64_t offset;
  uint32_t endpoint;
  bool multicast;
};

/// The PTX type of `fabric.try_red` and `try_pullred`, which add integers as unsigned.
__host__ __device__ constexpr Operand fabric_operand(abi::Type type, abi::Operator op) {
  const Operand operand = operand_for(type, op, type == abi::Type::i64 || type == abi::Type::u64 ? 8 : 4);
  return operand == Operand::s32 && op == abi::Operator::sum ? Operand::u32 : operand;
}
/// `cp.reduce.async.bulk` has the same forms.
__host__ __device__ constexpr bool fabric_has_red(Operand type) {
  return type != Operand::none && !is_fp8(type);
}
__host__ __device__ constexpr bool fabric_has_pullred(Operand type, PartialSum partial) {
  if (type == Operand::none || type == Operand::f64) return false;
  return kHasFamilyForms || (!is_fp8(type) && partial == PartialSum::element);
}

// A put or a reduction completes one transaction per 16 bytes; a get or a pull-reduction one per byte.
// A put has a `mask` or a `counter`, never both.
// An atomic on a word of 4 or 8 bytes completes one. Its `operand` and its `old` value lie in 16 aligned
// bytes each, at the word's own place. A compare-and-swap takes 32: what it expects, then what it stores.

#ifdef HEDDLE_EMULATOR

HEDDLE_DEVICE emulator::FabricAddress emulated(FabricAddress address) {
  return {address.endpoint, address.offset, address.multicast};
}

HEDDLE_DEVICE void fabric_put(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                              uint16_t mask, uint64_t counter) {
  emulator::fabric_put(emulated(to), shared, bytes, barrier, mask, counter);
}
template <Operand Type, abi::Operator Op>
HEDDLE_DEVICE void fabric_red(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                              uint64_t counter) {
  emulator::fabric_reduce(emulated(to), shared, bytes, barrier, Spelling<Type>::hook, Spelling<Op>::hook,
                          counter);
}
HEDDLE_DEVICE void fabric_get(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier) {
  emulator::fabric_get(shared, emulated(from), bytes, barrier);
}
template <Operand Type, abi::Operator Op, PartialSum Partial>
HEDDLE_DEVICE void fabric_pullred(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier) {
  emulator::fabric_pull_reduce(shared, emulated(from), bytes, barrier, Spelling<Type>::hook,
                               Spelling<Op>::hook, Spelling<Partial>::hook);
}
template <Atomic Op, class Bits>
HEDDLE_DEVICE void fabric_atomic(FabricAddress word, void* old, const void* operand, uint64_t* barrier) {
  emulator::fabric_atomic(static_cast<emulator::Atomic>(Op), emulated(word), sizeof(Bits), old, operand,
                          barrier);
}
HEDDLE_DEVICE void fabric_submit() { emulator::fabric_submit(false); }
HEDDLE_DEVICE void fabric_submit_fetches() { emulator::fabric_submit(true); }
HEDDLE_DEVICE void fabric_wait_reads() { emulator::fabric_wait_reads(); }

template <bool ToFabric, bool FromFabric, MemoryOrder Order>
HEDDLE_DEVICE void fence_fabric() {
  using emulator::Proxy;
  emulator::fence_proxy(ToFabric ? Proxy::fabric : Proxy::generic,
                        FromFabric ? Proxy::fabric : Proxy::generic, Spelling<Order>::hook);
}

#else

#define HEDDLE_SM100(...) \
  if constexpr (kHasFabric) asm volatile(__VA_ARGS__ : "memory")
#define HEDDLE_WRITING ".shared::cta.mbarrier::complete_tx::16B.mbarrier::report::fabric"
#define HEDDLE_READING ".shared::cta.mbarrier::complete_tx::bytes.mbarrier::report::fabric"
// %0 to %4 of every transfer.
#define HEDDLE_TRANSFER(remote)                                                      \
  "r"(remote.endpoint), "l"(remote.offset), "r"(shared_address(shared)), "r"(bytes), \
      "r"(shared_address(barrier))

// A put or a reduction, in a function with a parameter `Multicast`. `...` is the rest of the statement.
#define HEDDLE_WRITE(instruction, ...)                                \
  if constexpr (Multicast) {                                          \
    HEDDLE_SM100(instruction ".multimem" HEDDLE_WRITING __VA_ARGS__); \
  } else                                                              \
    HEDDLE_SM100(instruction HEDDLE_WRITING __VA_ARGS__)

template <bool Multicast>
HEDDLE_DEVICE void fabric_put_as(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                                 uint16_t mask, uint64_t counter) {
  if (counter != kUncounted) {
    HEDDLE_WRITE("fabric.try_put.async",
                 ".counted::bytes.relaxed.sys.b128 [%0, %1, %5], [%2], %3, [%4];" ::HEDDLE_TRANSFER(to),
                 "l"(counter));
  } else if (mask != kEveryByte) {
    HEDDLE_WRITE("fabric.try_put.async",
                 ".cp_mask.relaxed.sys.b128 [%0, %1], [%2], %3, [%4], %5;" ::HEDDLE_TRANSFER(to), "h"(mask));
  } else {
    HEDDLE_WRITE("fabric.try_put.async", ".relaxed.sys.b128 [%0, %1], [%2], %3, [%4];" ::HEDDLE_TRANSFER(to));
  }
}
HEDDLE_DEVICE void fabric_put(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                              uint16_t mask, uint64_t counter) {
  if (to.multicast) return fabric_put_as<true>(to, shared, bytes, barrier, mask, counter);
  fabric_put_as<false>(to, shared, bytes, barrier, mask, counter);
}

#define HEDDLE_RED(op, type, unused)                                                         \
  if (counter != kUncounted) {                                                               \
    HEDDLE_WRITE("fabric.try_red.async",                                                     \
                 ".counted::bytes.relaxed.sys" op type                                       \
                 " [%0, %1, %5], [%2], %3, [%4];" ::HEDDLE_TRANSFER(to),                     \
                 "l"(counter));                                                              \
  } else {                                                                                   \
    HEDDLE_WRITE("fabric.try_red.async",                                                     \
                 ".relaxed.sys" op type " [%0, %1], [%2], %3, [%4];" ::HEDDLE_TRANSFER(to)); \
  }
template <bool Multicast, Operand Type, abi::Operator Op>
HEDDLE_DEVICE void fabric_red_as(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                                 uint64_t counter) {
  HEDDLE_SELECT(HEDDLE_TILE_FORMS("", HEDDLE_RED));
}
template <Operand Type, abi::Operator Op>
HEDDLE_DEVICE void fabric_red(FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                              uint64_t counter) {
  if (to.multicast) return fabric_red_as<true, Type, Op>(to, shared, bytes, barrier, counter);
  fabric_red_as<false, Type, Op>(to, shared, bytes, barrier, counter);
}

HEDDLE_DEVICE void fabric_get(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier) {
  HEDDLE_SM100("fabric.try_get.async" HEDDLE_READING
               ".relaxed.sys.b128 [%2], [%0, %1], %3, [%4];" ::HEDDLE_TRANSFER(from));
}

#define HEDDLE_PULL(op, type, unused)                                                    \
  HEDDLE_SM100("fabric.try_pullred.async.multimem" HEDDLE_READING ".relaxed.sys" op type \
               ".sync [%2], [%0, %1], %3, [%4], 0xffffffff;" ::HEDDLE_TRANSFER(from))
/// All 32 lanes call it, with equal operands.
template <Operand Type, abi::Operator Op, PartialSum Partial>
HEDDLE_DEVICE void fabric_pullred(void* shared, FabricAddress from, uint32_t bytes, uint64_t* barrier) {
  // clang-format off
  HEDDLE_SELECT(HEDDLE_32_BIT_FORMS(HEDDLE_PULL, "") HEDDLE_INTEGER_FORMS(64, HEDDLE_PULL, "")
                HEDDLE_NARROW_FORMS(f16, f32, HEDDLE_PULL, "") HEDDLE_NARROW_FORMS(bf16, f32, HEDDLE_PULL, "")
                HEDDLE_NARROW_FORMS(e4m3, f16, HEDDLE_PULL, "") HEDDLE_NARROW_FORMS(e5m2, f16, HEDDLE_PULL, "")
                HEDDLE_SUM_FORM(f32, HEDDLE_PULL, ""));
  // clang-format on
}

#define HEDDLE_ATOM_OF(op, form, bits)                                                     \
  if constexpr (Op == Atomic::op && 8 * sizeof(Bits) == (bits)) {                          \
    HEDDLE_SM100("fabric.try_atom.async" HEDDLE_WRITING ".relaxed.sys." form #bits         \
                 " [%0, %1], [%2], [%3], [%4];" ::"r"(word.endpoint),                      \
                 "l"(word.offset), "r"(shared_address(old)), "r"(shared_address(operand)), \
                 "r"(shared_address(barrier)));                                            \
  }
#define HEDDLE_ATOM(op, form) HEDDLE_ATOM_OF(op, form, 32) HEDDLE_ATOM_OF(op, form, 64)
template <Atomic Op, class Bits>
HEDDLE_DEVICE void fabric_atomic(FabricAddress word, void* old, const void* operand, uint64_t* barrier){
    // clang-format off
  HEDDLE_ATOM(add, "add.u") HEDDLE_ATOM(float_add, "add.f")
  HEDDLE_ATOM(bit_and, "and.b") HEDDLE_ATOM(bit_or, "or.b") HEDDLE_ATOM(bit_xor, "xor.b")
  HEDDLE_ATOM(exchange, "exch.b") HEDDLE_ATOM(compare_exchange, "cas.b")
    // clang-format on
}

HEDDLE_DEVICE void fabric_submit() {
  HEDDLE_SM100("fabric.submit;" ::);
}
HEDDLE_DEVICE void fabric_submit_fetches() { HEDDLE_SM100("fabric.submit.op_restrict::fetching;" ::); }
#if HEDDLE_FROM_CUDA_13_5
/// PTX 9.5 deprecates the plain wait for one that leaves some committed groups open; here none.
HEDDLE_DEVICE void fabric_wait_reads() {
  HEDDLE_SM100("fabric.submit.commit_group; fabric.wait.sync_restrict::read 0;" ::);
}
#else
HEDDLE_DEVICE void fabric_wait_reads() { HEDDLE_SM100("fabric.wait.sync_restrict::reads;" ::); }
#endif

#define HEDDLE_FENCE(proxies)                                      \
  if constexpr (Order == MemoryOrder::acquire) {                   \
    HEDDLE_SM100("fence.proxy." proxies ".alias.acquire.sys;" ::); \
  } else                                                           \
    HEDDLE_SM100("fence.proxy." proxies ".alias.release.sys;" ::)
/// `Order` is acquire or release.
template <bool ToFabric, bool FromFabric, MemoryOrder Order>
HEDDLE_DEVICE void fence_fabric() {
  if constexpr (ToFabric && FromFabric) {
    HEDDLE_FENCE("fabric::fabric");
  } else if constexpr (ToFabric) {
    HEDDLE_FENCE("fabric::generic");
  } else {
    HEDDLE_FENCE("generic::fabric");
  }
}

#undef HEDDLE_SM100
#undef HEDDLE_WRITING
#undef HEDDLE_READING
#undef HEDDLE_TRANSFER
#undef HEDDLE_WRITE
#undef HEDDLE_RED
#undef HEDDLE_PULL
#undef HEDDLE_ATOM_OF
#undef HEDDLE_ATOM
#undef HEDDLE_FENCE

#endif

/// Lane 0's `value`, in every lane of a whole warp.
HEDDLE_DEVICE uint32_t from_first_lane(uint32_t value) { return __shfl_sync(0xffffffffU, value, 0); }

}  // namespace heddle::instr

#undef HEDDLE_FROM_CUDA_13_5
