// Loads, stores, atomics and fences on memory that other PEs can see. Strong forms have system scope.
#pragma once

#include <heddle/abi/traits.hpp>
#include <heddle/instructions/config.cuh>

#ifdef HEDDLE_EMULATOR
#include <string.h>

#include <heddle_emulator/memory_hooks.hpp>
#endif

namespace heddle::instr {

/// Sixteen bytes move in one instruction, but only each half is a single access.
struct alignas(16) Word16 {
  uint64_t low;
  uint64_t high;
};

// clang-format off
template <int Bytes> struct WordOf;
template <> struct WordOf<1> { using type = uint8_t; };
template <> struct WordOf<2> { using type = uint16_t; };
template <> struct WordOf<4> { using type = uint32_t; };
template <> struct WordOf<8> { using type = uint64_t; };
template <> struct WordOf<16> { using type = Word16; };
// clang-format on

/// Raw bits of a width that one instruction moves.
template <int Bytes>
using Word = typename WordOf<Bytes>::type;

template <class To, class From>
HEDDLE_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  union Holder {  // To need not have a default constructor
    char nothing;
    To to;
  } holder{};
  memcpy(static_cast<void*>(&holder.to), static_cast<const void*>(&from), sizeof(To));
  return holder.to;
}

enum class Atomic : uint8_t { add, bit_and, bit_or, bit_xor, exchange, compare_exchange, float_add };

// T is any trivially copyable type of 1, 2, 4, 8 or 16 bytes, at an address aligned to its size.
// Weak accesses take any address space; strong ones take global memory, 2 to 16 bytes.

#ifdef HEDDLE_EMULATOR

template <emulator::Order kOrder, class T>
HEDDLE_DEVICE T emulated_load(const T* address) {
  T value;
  emulator::load(&value, address, sizeof(T), kOrder);
  return value;
}
template <class T>
HEDDLE_DEVICE T load(const T* address) {
  return emulated_load<emulator::Order::weak>(address);
}
HEDDLE_DEVICE uint64_t load_cached(const uint64_t* address) { return load(address); }
template <class T>
HEDDLE_DEVICE T load_relaxed(const T* address) {
  return emulated_load<emulator::Order::relaxed>(address);
}
template <class T>
HEDDLE_DEVICE void store(T* address, T value) {
  emulator::store(address, &value, sizeof(T), emulator::Order::weak);
}
template <class T>
HEDDLE_DEVICE void store_relaxed(T* address, T value) {
  emulator::store(address, &value, sizeof(T), emulator::Order::relaxed);
}
template <int kCount>
HEDDLE_DEVICE void load_relaxed_if(uint32_t wanted, uint64_t* words, const uint64_t* address) {
  if (wanted != 0) emulator::load(words, address, kCount * sizeof *words, emulator::Order::relaxed);
}
template <int kCount>
HEDDLE_DEVICE void store_relaxed_if(uint32_t wanted, uint64_t* address, const uint64_t* words) {
  if (wanted != 0) emulator::store(address, words, kCount * sizeof *words, emulator::Order::relaxed);
}
template <class Bits>
HEDDLE_DEVICE Bits load_if(bool wanted, const Bits* address) {
  return wanted ? load(address) : 0;
}
template <class Bits>
HEDDLE_DEVICE void store_if(bool wanted, Bits* address, Bits value) {
  if (wanted) store(address, value);
}
template <Atomic kOp, class Bits>
HEDDLE_DEVICE Bits atomic(Bits* address, Bits value, Bits expected = 0) {
  return static_cast<Bits>(
      emulator::atomic(static_cast<emulator::Atomic>(kOp), address, sizeof(Bits), value, expected));
}

template <class Bits>
HEDDLE_DEVICE Bits add_on_device(Bits* address, Bits value) {
  return atomic<Atomic::add>(address, value);
}
HEDDLE_DEVICE uint32_t add_on_device_if(bool wanted, uint32_t* address, uint32_t value, uint32_t otherwise) {
  return wanted ? add_on_device(address, value) : otherwise;
}

HEDDLE_DEVICE uint32_t zero_by_lane() { return 0; }

HEDDLE_DEVICE bool lies_in_global(uint64_t address) {
  return __isShared(reinterpret_cast<void*>(address)) == 0;
}

HEDDLE_DEVICE void fence_release() { emulator::fence(emulator::Fence::release); }
HEDDLE_DEVICE void fence_acquire() { emulator::fence(emulator::Fence::acquire); }
HEDDLE_DEVICE void fence_sequential() { emulator::fence(emulator::Fence::acq_rel); }
HEDDLE_DEVICE void fence_acq_rel() { emulator::fence(emulator::Fence::acq_rel); }
HEDDLE_DEVICE void fence_device() { emulator::fence(emulator::Fence::acq_rel); }
HEDDLE_DEVICE void fence_acquire_on_device() { emulator::fence(emulator::Fence::acquire); }
HEDDLE_DEVICE void fence_alias() { emulator::fence(emulator::Fence::alias); }

#else

template <class T>
HEDDLE_DEVICE T load(const T* address) {
  return bit_cast<T>(Word<sizeof(T)>(*reinterpret_cast<const Word<sizeof(T)>*>(address)));
}
template <class T>
HEDDLE_DEVICE void store(T* address, T value) {
  *reinterpret_cast<Word<sizeof(T)>*>(address) = bit_cast<Word<sizeof(T)> >(value);
}

template <class T>
HEDDLE_DEVICE T load_relaxed(const T* address) {
  Word<sizeof(T)> word;
  if constexpr (sizeof(T) == 2) {
    asm volatile("ld.relaxed.sys.global.b16 %0, [%1];" : "=h"(word) : "l"(address) : "memory");
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("ld.relaxed.sys.global.b32 %0, [%1];" : "=r"(word) : "l"(address) : "memory");
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("ld.relaxed.sys.global.b64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
  } else {
    asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
                 : "=l"(word.low), "=l"(word.high)
                 : "l"(address)
                 : "memory");
  }
  return bit_cast<T>(word);
}

template <class T>
HEDDLE_DEVICE void store_relaxed(T* address, T value) {
  const auto word = bit_cast<Word<sizeof(T)> >(value);
  if constexpr (sizeof(T) == 2) {
    asm volatile("st.relaxed.sys.global.b16 [%0], %1;" ::"l"(address), "h"(word) : "memory");
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("st.relaxed.sys.global.b32 [%0], %1;" ::"l"(address), "r"(word) : "memory");
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("st.relaxed.sys.global.b64 [%0], %1;" ::"l"(address), "l"(word) : "memory");
  } else {
    asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(address), "l"(word.low), "l"(word.high)
                 : "memory");
  }
}

/// Of global memory. The compiler may move it out of a loop, so it may give an old value.
HEDDLE_DEVICE uint64_t load_cached(const uint64_t* address) {
  uint64_t word;
  asm("ld.global.nc.b64 %0, [%1];" : "=l"(word) : "l"(address));
  return word;
}

// Accesses under a predicate. The compiler would branch around them, which costs as much as ten instructions.

#define HEDDLE_IF(instruction) "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p " instruction "; }"

/// One word or two, if `wanted` has any bit.
template <int kCount>
HEDDLE_DEVICE void load_relaxed_if(uint32_t wanted, uint64_t* words, const uint64_t* address) {
  if constexpr (kCount == 1) {
    asm volatile(HEDDLE_IF("ld.relaxed.sys.global.b64 %0, [%2]")
                 : "+l"(words[0])
                 : "r"(uint32_t{wanted}), "l"(address)
                 : "memory");
  } else {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2]; }"
                 : "+l"(words[0]), "+l"(words[1])
                 : "l"(address), "r"(uint32_t{wanted})
                 : "memory");
  }
}
template <int kCount>
HEDDLE_DEVICE void store_relaxed_if(uint32_t wanted, uint64_t* address, const uint64_t* words) {
  if constexpr (kCount == 1) {
    asm volatile(HEDDLE_IF("st.relaxed.sys.global.b64 [%0], %2")::"l"(address), "r"(uint32_t{wanted}),
                 "l"(words[0])
                 : "memory");
  } else {
    asm volatile(HEDDLE_IF("st.relaxed.sys.global.v2.b64 [%0], {%2, %3}")::"l"(address),
                 "r"(uint32_t{wanted}), "l"(words[0]), "l"(words[1])
                 : "memory");
  }
}
/// Zero, but ptxas takes it to differ between lanes.
HEDDLE_DEVICE uint32_t zero_by_lane() {
  uint32_t lanes_before;
  asm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes_before));
  return lanes_before >> 31;
}
/// `address`, or ptxas would merge a warp's atomics on it, and wait for the answer at once to share it out.
template <class T>
HEDDLE_DEVICE T* unmerged(T* address) {
  return address + zero_by_lane();
}
/// A relaxed atomic among the threads of this GPU. Gives the old value, and nothing waits until that is used.
HEDDLE_DEVICE uint32_t add_on_device(uint32_t* address, uint32_t value) {
  asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], %0;"
               : "+r"(value)
               : "l"(unmerged(address))
               : "memory");
  return value;
}
HEDDLE_DEVICE uint64_t add_on_device(uint64_t* address, uint64_t value) {
  asm volatile("atom.relaxed.gpu.global.add.u64 %0, [%1], %0;"
               : "+l"(value)
               : "l"(unmerged(address))
               : "memory");
  return value;
}
/// The same without a branch around it.
HEDDLE_DEVICE uint32_t add_on_device_if(bool wanted, uint32_t* address, uint32_t value, uint32_t otherwise) {
  asm volatile(HEDDLE_IF("atom.relaxed.gpu.global.add.u32 %0, [%2], %3")
               : "+r"(otherwise)
               : "r"(uint32_t{wanted}), "l"(unmerged(address)), "r"(value)
               : "memory");
  return otherwise;
}
/// Up to 8 bytes in any address space. Zero unless wanted.
template <class Bits>
HEDDLE_DEVICE Bits load_if(bool wanted, const Bits* address) {
  meta::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t> word = 0;
#define HEDDLE_LOAD(type, constraint)                \
  asm volatile(HEDDLE_IF("ld." type " %0, [%2]")     \
               : constraint(word)                    \
               : "r"(uint32_t{wanted}), "l"(address) \
               : "memory")
  if constexpr (sizeof(Bits) == 1) HEDDLE_LOAD("u8", "+r");
  if constexpr (sizeof(Bits) == 2) HEDDLE_LOAD("u16", "+r");
  if constexpr (sizeof(Bits) == 4) HEDDLE_LOAD("b32", "+r");
  if constexpr (sizeof(Bits) == 8) HEDDLE_LOAD("b64", "+l");
#undef HEDDLE_LOAD
  return static_cast<Bits>(word);
}
template <class Bits>
HEDDLE_DEVICE void store_if(bool wanted, Bits* address, Bits value) {
  const meta::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t> word = value;
#define HEDDLE_STORE(type, constraint)                                                                  \
  asm volatile(HEDDLE_IF("st." type " [%0], %2")::"l"(address), "r"(uint32_t{wanted}), constraint(word) \
               : "memory")
  if constexpr (sizeof(Bits) == 1) HEDDLE_STORE("u8", "r");
  if constexpr (sizeof(Bits) == 2) HEDDLE_STORE("u16", "r");
  if constexpr (sizeof(Bits) == 4) HEDDLE_STORE("b32", "r");
  if constexpr (sizeof(Bits) == 8) HEDDLE_STORE("b64", "l");
#undef HEDDLE_STORE
}
#undef HEDDLE_IF

/// The ISA compares and swaps 16 bits, but does not exchange them.
template <Atomic kOp>
HEDDLE_DEVICE uint16_t atomic_on_16_bits(uint16_t* address, uint16_t value, uint16_t expected) {
  static_assert(kOp == Atomic::exchange || kOp == Atomic::compare_exchange);
  for (uint16_t seen = 0;; expected = seen) {
    asm volatile("atom.relaxed.sys.global.cas.b16 %0, [%1], %2, %3;"
                 : "=h"(seen)
                 : "l"(address), "h"(expected), "h"(value)
                 : "memory");
    if (kOp == Atomic::compare_exchange || seen == expected) return seen;
  }
}

/// Every atomic: relaxed, on an unsigned integer that holds the operand's bits. Returns the old value.
template <Atomic kOp, class Bits>
HEDDLE_DEVICE Bits atomic(Bits* address, Bits value, Bits expected = 0) {
  if constexpr (kOp == Atomic::float_add && sizeof(Bits) == 2) {
    asm volatile("atom.relaxed.sys.global.add.noftz.f16 %0, [%1], %0;"
                 : "+h"(value)
                 : "l"(address)
                 : "memory");
    return value;
  } else if constexpr (kOp == Atomic::float_add) {
    using Floating = meta::conditional_t<sizeof(Bits) == 4, float, double>;
    return bit_cast<Bits>(atomicAdd_system(reinterpret_cast<Floating*>(address), bit_cast<Floating>(value)));
  } else if constexpr (sizeof(Bits) == 2) {
    return atomic_on_16_bits<kOp>(address, value, expected);
  } else {
    using Native = meta::conditional_t<sizeof(Bits) == 4, unsigned, unsigned long long>;
    auto* native = reinterpret_cast<Native*>(address);
    if constexpr (kOp == Atomic::add) return atomicAdd_system(native, Native{value});
    if constexpr (kOp == Atomic::bit_and) return atomicAnd_system(native, Native{value});
    if constexpr (kOp == Atomic::bit_or) return atomicOr_system(native, Native{value});
    if constexpr (kOp == Atomic::bit_xor) return atomicXor_system(native, Native{value});
    if constexpr (kOp == Atomic::exchange) return atomicExch_system(native, Native{value});
    if constexpr (kOp == Atomic::compare_exchange)
      return atomicCAS_system(native, Native{expected}, Native{value});
  }
}

/// Of any address. nvcc 13.0 breaks on `__isGlobal` of some pointers to structs.
HEDDLE_DEVICE bool lies_in_global(uint64_t address) {
  uint32_t result;
  asm("{ .reg .pred p; isspacep.global p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(result) : "l"(address));
  return result != 0;
}

HEDDLE_DEVICE void fence_sequential() { asm volatile("fence.sc.sys;" ::: "memory"); }
HEDDLE_DEVICE void fence_acq_rel() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
/// Orders against the other blocks of this GPU only.
HEDDLE_DEVICE void fence_device() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
/// Orders accesses to one location through its unicast and its multicast address.
HEDDLE_DEVICE void fence_alias() { asm volatile("fence.proxy.alias;" ::: "memory"); }

// The ISA has one-sided fences from sm_90 on. There an acquire only drops the L1 cache.
#if __CUDA_ARCH__ >= 900
HEDDLE_DEVICE void fence_release() { asm volatile("fence.release.sys;" ::: "memory"); }
HEDDLE_DEVICE void fence_acquire() { asm volatile("fence.acquire.sys;" ::: "memory"); }
HEDDLE_DEVICE void fence_acquire_on_device() { asm volatile("fence.acquire.gpu;" ::: "memory"); }
#else
HEDDLE_DEVICE void fence_release() { fence_acq_rel(); }
HEDDLE_DEVICE void fence_acquire() { fence_acq_rel(); }
HEDDLE_DEVICE void fence_acquire_on_device() { fence_device(); }
#endif

#endif

template <class T>
HEDDLE_DEVICE T load_acquire(const T* address) {
  const T value = load_relaxed(address);
  fence_acquire();
  return value;
}

}  // namespace heddle::instr
