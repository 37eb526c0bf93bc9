// Atomics on a symmetric word of 4 or 8 bytes on any PE. They are atomic against each other across the job,
// and order nothing else: use `fence` or `quiet` before one that publishes data.
#pragma once

#include <heddle/abi/update.hpp>
#include <heddle/rma/checks.cuh>
#include <heddle/rma/unmapped.cuh>

namespace heddle {

using abi::Update;

namespace detail {

__host__ __device__ constexpr instr::Atomic instruction_of(Update update) {
  switch (update) {
    case Update::add:
      return instr::Atomic::add;
    case Update::bit_and:
      return instr::Atomic::bit_and;
    case Update::bit_or:
      return instr::Atomic::bit_or;
    case Update::bit_xor:
      return instr::Atomic::bit_xor;
    case Update::compare_swap:
      return instr::Atomic::compare_exchange;
    default:
      return instr::Atomic::exchange;
  }
}

/// Every remote atomic. The result means something only if `kFetch`.
template <Update kUpdate, bool kFetch, class Bits>
HEDDLE_DEVICE Bits apply(Bits* symmetric, Bits value, Bits expected, int pe) {
  // A proxy cannot be atomic against a GPU, so where any proxy serves atomics, proxies serve them all.
  if (HEDDLE_UNLIKELY(!atomics_are_direct(pe))) {
    return static_cast<Bits>(atomic_by_proxy(kUpdate, kFetch, symmetric, sizeof(Bits), value, expected, pe));
  }
  Bits* const remote = on_pe(symmetric, pe);
  if constexpr (kUpdate == Update::fetch) {
    return instr::load_relaxed(remote);
  } else if constexpr (kUpdate == Update::set && !kFetch) {
    instr::store_relaxed(remote, value);
    return 0;
  } else {
    return instr::atomic<instruction_of(kUpdate)>(remote, value, expected);
  }
}

template <Update kUpdate, bool kFetch, class T>
HEDDLE_DEVICE T checked_apply(const T* symmetric, T value, T expected, int pe) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "atomics take types of 4 or 8 bytes");
  static_assert(meta::is_integral_v<T> || kUpdate == Update::fetch || kUpdate == Update::set ||
                    kUpdate == Update::compare_swap,
                "arithmetic and bitwise atomics take integers");
  using Bits = instr::Word<sizeof(T)>;
  check(word_access(abi::Kind::atomic, symmetric, pe));
  auto* const word = reinterpret_cast<Bits*>(const_cast<T*>(symmetric));
  const Bits old =
      apply<kUpdate, kFetch>(word, instr::bit_cast<Bits>(value), instr::bit_cast<Bits>(expected), pe);
  return instr::bit_cast<T>(old);
}

}  // namespace detail

/// Applies Update::set, add, bit_and, bit_or or bit_xor, and does not wait for it.
template <Update kUpdate, class T>
HEDDLE_DEVICE void atomic_update(T* dst, meta::remove_cv_t<T> value, int pe) {
  detail::checked_apply<kUpdate, false>(dst, value, T{}, pe);
}

/// The same, returning what the word held before.
template <Update kUpdate, class T>
HEDDLE_DEVICE T atomic_fetch_update(T* dst, meta::remove_cv_t<T> value, int pe) {
  return detail::checked_apply<kUpdate, true>(dst, value, T{}, pe);
}

template <class T>
HEDDLE_DEVICE T atomic_fetch(const T* src, int pe) {
  return detail::checked_apply<Update::fetch, true>(src, T{}, T{}, pe);
}

/// Stores `value` if the word holds the bits of `expected`. Returns what it held.
template <class T>
HEDDLE_DEVICE T atomic_compare_swap(T* dst, meta::remove_cv_t<T> expected, meta::remove_cv_t<T> value,
                                    int pe) {
  return detail::checked_apply<Update::compare_swap, true>(dst, value, expected, pe);
}

}  // namespace heddle
