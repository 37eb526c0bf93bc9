// Atomics on a symmetric word of 2, 4 or 8 bytes on any PE. They are atomic against each other across the
// job, and order nothing else: use `fence` or `quiet` before one that publishes data. One that returns a
// value costs a round trip. Each takes Routes as an optional last argument.
#pragma once

#include <heddle/abi/type_of.hpp>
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
    case Update::float_add:
      return instr::Atomic::float_add;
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

/// The result means something only if `kFetch`.
template <Update kUpdate, bool kFetch, class Bits>
HEDDLE_DEVICE Bits apply_mapped(Bits* remote, Bits value, Bits expected) {
  if constexpr (kUpdate == Update::fetch) {
    return instr::load_relaxed(remote);
  } else if constexpr (kUpdate == Update::set && !kFetch) {
    instr::store_relaxed(remote, value);
    return 0;
  } else {
    return instr::atomic<instruction_of(kUpdate)>(remote, value, expected);
  }
}

/// A proxy cannot be atomic against a GPU, so where any proxy serves atomics, proxies serve them all.
HEDDLE_DEVICE bool proxies_serve_atomics() { return state().network != nullptr; }
/// No proxy touches a word outside the heap.
HEDDLE_DEVICE bool proxies_serve(const void* word) { return proxies_serve_atomics() && is_symmetric(word); }

template <Update kUpdate, bool kFetch, class RouteSet, class Bits>
HEDDLE_DEVICE Bits apply_anywhere(Bits* remote, Bits value, Bits expected, int pe) {
  Bits* const symmetric = symmetric_of(remote, pe);
  check_word(abi::Kind::atomic, symmetric, pe);
  if (!proxies_serve(symmetric) && is_mapped(pe))
    return apply_mapped<kUpdate, kFetch>(remote, value, expected);
  require_network<RouteSet>(abi::Kind::atomic, abi::Scope::thread, pe);
  return static_cast<Bits>(network::atomic(pe, symmetric, kUpdate, sizeof(Bits), value, expected, kFetch));
}

template <Update kAsked, bool kFetch, class RouteSet, class T>
HEDDLE_DEVICE T checked_apply(const T* symmetric, T value, T expected, int pe) {
  constexpr bool kAddsFloats = type_of<T> == abi::Type::f16 || meta::is_floating_point_v<T>;
  constexpr Update kUpdate = kAsked == Update::add && kAddsFloats ? Update::float_add : kAsked;
  constexpr bool kOnlyMoves =
      kUpdate == Update::fetch || kUpdate == Update::set || kUpdate == Update::compare_swap;
  static_assert(sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8, "atomics take types of 2, 4 or 8 bytes");
  static_assert(
      kOnlyMoves || (kUpdate == Update::float_add ? kAddsFloats : meta::is_integral_v<T> && sizeof(T) > 2),
      "arithmetic and bitwise atomics take integers of 4 or 8 bytes; add also takes half, float and double");
  using Bits = instr::Word<sizeof(T)>;
  auto* const word = reinterpret_cast<Bits*>(const_cast<T*>(symmetric));
  const auto operand = instr::bit_cast<Bits>(value);
  const auto compared = instr::bit_cast<Bits>(expected);
  Bits* const remote = word_on_pe(word, pe, state());
  const int pe_by_pointer = proxies_serve_atomics() ? -1 : pe;
  return instr::bit_cast<T>(
      HEDDLE_UNLIKELY(!is_usual(word, pe_by_pointer, state()))
          ? inline_late<apply_anywhere<kUpdate, kFetch, RouteSet, Bits>>(remote, operand, compared, pe)
          : apply_mapped<kUpdate, kFetch>(remote, operand, compared));
}

}  // namespace detail

/// Applies Update::set, add, bit_and, bit_or or bit_xor, and does not wait for it. Adding floats may flush
/// subnormals, as CUDA's atomicAdd does.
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
