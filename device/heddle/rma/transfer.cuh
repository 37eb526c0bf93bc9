// Puts and gets. `pe` is a world PE, perhaps the caller's own. The remote side is a symmetric address; the
// local side is any memory that the caller reaches, at any alignment.
//
// A group's call synchronises it on entry and on return. When a put returns its source may be reused, and
// `quiet` or a barrier completes it. When a get returns the data is there. On a mapped route a put costs
// its stores and no fence, and a get a round trip. Each takes Routes as an optional last argument.
#pragma once

#include <heddle/rma/checks.cuh>
#include <heddle/routes/network_transfer.cuh>

namespace heddle {
namespace detail {

template <class Group>
HEDDLE_DEVICE void require_synchronising_group() {
  HEDDLE_REQUIRE_GROUP(Group);
  static_assert(Group::scope != abi::Scope::grid,
                "give each block its own part and call with heddle::Block{}");
}

/// What a thread has in flight, and what a warp moves in one turn of rows.
inline constexpr int kMovedPacks = 4;
inline constexpr uint32_t kWarpTurnBytes = kWarpSize * kMovedPacks * sizeof(instr::Word16);

/// The bytes that aligned packs would move in as many turns. Between addresses that are out of step, a pack
/// has 4 bytes at most.
HEDDLE_DEVICE uint64_t work_of(const void* dst, const void* src, uint64_t bytes) {
  return (number_of(dst) ^ number_of(src)) % sizeof(instr::Word16) == 0 ? bytes : 4 * bytes;
}

/// The group's first warps, as many as have a turn of the `work`.
template <class Group>
HEDDLE_DEVICE auto movers_of(Group group, uint64_t work) {
  auto lanes = lanes_of(group);
  if (Group::scope > abi::Scope::warp && work < lanes.size / kWarpSize * kWarpTurnBytes)
    lanes.size = (static_cast<uint32_t>(work) / kWarpTurnBytes + 1) * kWarpSize;
  return lanes;
}

/// The usual message: whole aligned packs, for a PE that is near. Its loop fits the 32 registers of a call,
/// which reduce-copy does not. Moves nothing and returns false for any other message, and for a faulty one.
template <bool kGet, class Lanes>
HEDDLE_DEVICE bool move_aligned(Lanes lanes, void* dst, const void* src, uint64_t bytes, int pe) {
  const bool aligned = (number_of(dst) | number_of(src) | bytes) % sizeof(Pack<16>) == 0;
  const bool apart = any_of(pe != state().my_pe, !abi::overlap(number_of(dst), bytes, number_of(src), bytes));
  const bool usual =
      all_of(aligned, bytes < kRowBytesEnd<Pack<16>>, lanes.size % Lanes::kAbreast == 0, is_near(pe));
  if (kChecks ? heap_end(kGet ? src : dst, bytes, all_of(usual, apart)) > known_heap_bytes() : !usual)
    return false;
  move_rows<Pack<16>, kMovedPacks, NoOperator>(lanes, static_cast<const char*>(kGet ? on_pe(src, pe) : src),
                                               static_cast<char*>(kGet ? dst : on_pe(dst, pe)), bytes);
  return true;
}

/// Any message that has passed its check.
template <bool kGet, class Group, class RouteSet>
HEDDLE_DEVICE void move_valid(void* dst, const void* src, uint64_t bytes, int pe) {
  const auto lanes = movers_of(Group{}, work_of(dst, src, bytes));
  if (HEDDLE_UNLIKELY(!is_mapped(pe))) {
    require_network<RouteSet>(kGet ? abi::Kind::get : abi::Kind::put, Group::scope, pe);
    return kGet ? network::get(lanes, pe, offset_of(src), dst, bytes)
                : network::put(lanes, pe, offset_of(dst), src, bytes);
  }
  constexpr bool kAlone = Group::scope == abi::Scope::thread;
  // With a fourth pack in flight, a thread's get costs its kernel 7 more registers.
  copy_bytes<kAlone, kAlone && kGet ? 3 : kFewPacks>(lanes, kGet ? dst : on_pe(dst, pe),
                                                     kGet ? on_pe(src, pe) : src, bytes);
}

template <abi::Kind kKind, class Group, class RouteSet>
HEDDLE_DEVICE void move_any(void* dst, const void* src, uint64_t bytes, int pe) {
  check({kKind, Group::scope, 1, pe, dst, src, bytes});
  move_valid<kKind == abi::Kind::get, Group, RouteSet>(dst, src, bytes, pe);
}

/// Any contiguous put or get, between the group's two synchronisations.
template <abi::Kind kKind, class Group, class RouteSet>
HEDDLE_DEVICE void move(void* dst, const void* src, uint64_t bytes, int pe) {
  require_initialized();
  if (!move_aligned<(kKind == abi::Kind::get)>(movers_of(Group{}, bytes), dst, src, bytes, pe))
    call<RouteSet::kUnusual, move_any<kKind, Group, RouteSet>>(dst, src, bytes, pe);
}

/// Calls `kMove`, and gives its result. The caller holds nothing but the arguments, so that its own values
/// fit the registers that a call keeps. A warp with nothing to move spares itself the call, which saves those
/// registers on the stack.
template <auto kMove, class RouteSet, class Group, class T, class... Rest>
HEDDLE_DEVICE auto transfer(Group group, T* dst, const T* src, uint64_t count, int pe, Rest... rest) {
  const uint64_t bytes = saturated_bytes(count, sizeof(T));
  void* const to = dst;
  const void* const from = src;
  using Result = decltype(kMove(to, from, bytes, pe, rest...));
  if (Group::scope > abi::Scope::warp && group.rank() / kWarpSize * kWarpTurnBytes > work_of(dst, src, bytes))
    return Result();
  if constexpr (Group::scope == abi::Scope::thread) {
    return call_waiting<Group::scope, RouteSet::kUnusual, kMove>(to, from, bytes, pe, rest...);
  } else {
    return call<RouteSet::kUnusual, kMove>(to, from, bytes, pe, rest...);  // a warp syncs behind its waits
  }
}

/// The entry of a get. An earlier atomic or `get_value` of the group may be what says that the data is ready
/// (a lock, a polled flag); the fence makes that read an acquire, so that no stale line serves the get.
template <class Group>
HEDDLE_DEVICE void enter_get(Group group) {
  instr::fence_acquire();
  group.sync();
}

template <class Bits>
HEDDLE_DEVICE void store_word(Bits* address, Bits value) {
  if constexpr (sizeof(Bits) == 1) instr::store(address, value);
  if constexpr (sizeof(Bits) != 1) instr::store_relaxed(address, value);
}

template <class Bits>
HEDDLE_DEVICE Bits load_word(const Bits* address) {
  if constexpr (sizeof(Bits) == 1) {
    // The narrowest strong load has two bytes.
    const uint64_t odd = number_of(address) % 2;
    return static_cast<Bits>(instr::load_relaxed(reinterpret_cast<const uint16_t*>(address - odd)) >>
                             odd * 8);
  } else {
    return instr::load_relaxed(address);
  }
}

template <class RouteSet, class Bits>
HEDDLE_DEVICE void put_any_word(Bits* remote, Bits value, int pe) {
  Bits* const dst = symmetric_of(remote, pe);
  check_word(abi::Kind::put, dst, pe);
  if (is_mapped(pe)) return store_word(remote, value);
  require_network<RouteSet>(abi::Kind::put, abi::Scope::thread, pe);
  network::put_word(pe, dst, value, sizeof value);
}

template <class RouteSet, class Bits>
HEDDLE_DEVICE Bits get_any_word(const Bits* remote, int pe) {
  const Bits* const src = symmetric_of(remote, pe);
  check_word(abi::Kind::get, src, pe);
  if (is_mapped(pe)) return load_word(remote);
  require_network<RouteSet>(abi::Kind::get, abi::Scope::thread, pe);
  return static_cast<Bits>(network::get_word(pe, src, sizeof(Bits)));
}

template <class T>
struct BitsOf {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a single value has 1, 2, 4 or 8 bytes; use put or get");
  using type = instr::Word<sizeof(T)>;
};

}  // namespace detail

template <class Group, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void put(Group group, T* dst, const T* src, size_t count, int pe, RouteSet /*routes*/ = {}) {
  detail::require_synchronising_group<Group>();
  group.sync();  // any thread may have written the source
  detail::transfer<detail::move<abi::Kind::put, Group, RouteSet>, RouteSet>(group, dst, src, count, pe);
  group.sync();  // any thread may reuse the source, or fence for all
}

template <class Group, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void get(Group group, T* dst, const T* src, size_t count, int pe, RouteSet /*routes*/ = {}) {
  detail::require_synchronising_group<Group>();
  detail::enter_get(group);
  detail::transfer<detail::move<abi::Kind::get, Group, RouteSet>, RouteSet>(group, dst, src, count, pe);
  group.sync();  // any thread may read the destination
}

/// One element of 1, 2, 4 or 8 bytes, as a single store that a wait on `pe` will see.
template <class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void put_value(T* dst, meta::remove_cv_t<T> value, int pe, RouteSet /*routes*/ = {}) {
  using Bits = typename detail::BitsOf<T>::type;
  auto* const word = reinterpret_cast<Bits*>(dst);
  const auto bits = instr::bit_cast<Bits>(value);
  const bool usual = detail::is_usual(word, pe, detail::kept_state());
  Bits* const remote = detail::word_on_pe(word, pe, detail::kept_state());
  // Alone among the calls on a word, this one calls its rare cases. Inline, their waits would slow a stream
  // of stores by a third.
  if (HEDDLE_UNLIKELY(!usual))
    return detail::call_waiting<abi::Scope::thread, RouteSet::kUnusual, detail::put_any_word<RouteSet, Bits>>(
        remote, bits, pe);
  detail::store_word(remote, bits);
}

/// One element of 1, 2, 4 or 8 bytes, read afresh each time, so that a loop may poll it.
template <class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE T get_value(const T* src, int pe, RouteSet /*routes*/ = {}) {
  using Bits = typename detail::BitsOf<T>::type;
  const auto* const word = reinterpret_cast<const Bits*>(src);
  const bool usual = detail::is_usual(word, pe, detail::kept_state());
  const Bits* const remote = detail::word_on_pe(word, pe, detail::kept_state());
  return instr::bit_cast<T>(HEDDLE_UNLIKELY(!usual)
                                ? detail::inline_late<detail::get_any_word<RouteSet, Bits>>(remote, pe)
                                : detail::load_word(remote));
}

}  // namespace heddle
