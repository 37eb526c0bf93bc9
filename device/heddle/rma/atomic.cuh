// Atomics on a symmetric word of 4 or 8 bytes on any PE. They are atomic against each other across the job,
// and order nothing else: use `fence` or `quiet` before one that publishes data. One that returns a value
// costs a round trip. Each takes Routes as an optional last argument.
#pragma once

#include <heddle/abi/update.hpp>
#include <heddle/rma/checks.cuh>
#include <heddle/routes/network_ring.cuh>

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

/// A proxy cannot be atomic against a GPU, so where any proxy serves atomics, proxies serve them all.
HEDDLE_DEVICE bool atomics_are_direct(int pe) { return state().network == nullptr && is_mapped(pe); }

template <class RouteSet>
HEDDLE_DEVICE uint64_t atomic_by_proxy(Update update, bool want_result, void* word, uint32_t bytes,
                                       uint64_t value, uint64_t expected, int pe) {
  require_network<RouteSet>(abi::Kind::atomic, abi::Scope::thread, pe);
  return network::atomic(pe, offset_of(word), update, bytes, value, expected, want_result);
}

/// Every remote atomic. The result means something only if `kFetch`.
template <Update kUpdate, bool kFetch, class RouteSet, class Bits>
HEDDLE_DEVICE Bits apply(Bits* symmetric, Bits value, Bits expected, int pe) {
  if (HEDDLE_UNLIKELY(!atomics_are_direct(pe))) {
    return static_cast<Bits>(
        atomic_by_proxy<RouteSet>(kUpdate, kFetch, symmetric, sizeof(Bits), value, expected, pe));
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

template <Update kUpdate, bool kFetch, class RouteSet, class T>
HEDDLE_DEVICE T checked_apply(const T* symmetric, T value, T expected, int pe) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "atomics take types of 4 or 8 bytes");
  static_assert(meta::is_integral_v<T> || kUpdate == Update::fetch || kUpdate == Update::set ||
                    kUpdate == Update::compare_swap,
                "arithmetic and bitwise atomics take integers");
  using Bits = instr::Word<sizeof(T)>;
  check(word_access(abi::Kind::atomic, symmetric, pe));
  auto* const word = reinterpret_cast<Bits*>(const_cast<T*>(symmetric));
  const Bits old = apply<kUpdate, kFetch, RouteSet>(word, instr::bit_cast<Bits>(value),
                                                    instr::bit_cast<Bits>(expected), pe);
  return instr::bit_cast<T>(old);
}

}  // namespace detail

/// Applies Update::set, add, bit_and, bit_or or bit_xor, and does not wait for it.
template <Update kUpdate, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void atomic_update(T* dst, meta::remove_cv_t<T> value, int pe, RouteSet /*routes*/ = {}) {
  detail::checked_apply<kUpdate, false, RouteSet>(dst, value, T{}, pe);
}

/// The same, returning what the word held before.
template <Update kUpdate, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE T atomic_fetch_update(T* dst, meta::remove_cv_t<T> value, int pe, RouteSet /*routes*/ = {}) {
  return detail::checked_apply<kUpdate, true, RouteSet>(dst, value, T{}, pe);
}

template <class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE T atomic_fetch(const T* src, int pe, RouteSet /*routes*/ = {}) {
  return detail::checked_apply<Update::fetch, true, RouteSet>(src, T{}, T{}, pe);
}

/// Stores `value` if the word holds the bits of `expected`. Returns what it held.
template <class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE T atomic_compare_swap(T* dst, meta::remove_cv_t<T> expected, meta::remove_cv_t<T> value, int pe,
                                    RouteSet /*routes*/ = {}) {
  return detail::checked_apply<Update::compare_swap, true, RouteSet>(dst, value, expected, pe);
}

}  // namespace heddle
