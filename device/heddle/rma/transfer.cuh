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

/// Any contiguous put or get, between the group's two synchronisations.
template <abi::Kind kKind, class Group, class RouteSet>
HEDDLE_DEVICE void move(void* dst, const void* src, uint64_t bytes, int pe) {
  constexpr bool kGet = kKind == abi::Kind::get;
  const Group group;
  check({kKind, Group::scope, 1, pe, dst, src, bytes});
  if (HEDDLE_UNLIKELY(!is_mapped(pe))) {
    require_network<RouteSet>(kGet ? kKind : abi::Kind::put, Group::scope, pe);
    return kGet ? network::get(group, pe, offset_of(src), dst, bytes)
                : network::put(group, pe, offset_of(dst), src, bytes);
  }
  copy_bytes(lanes_of(group), kGet ? dst : on_pe(dst, pe), kGet ? on_pe(src, pe) : src, bytes);
}

/// Has `pointer` computed here, while something else is being waited for, and not just before its use.
template <class T>
HEDDLE_DEVICE T* ahead_of_time(T* pointer) {
  const auto bits = reinterpret_cast<uintptr_t>(pointer);
  const uint64_t high = instr::opaque(static_cast<uint32_t>(bits >> 32));
  return reinterpret_cast<T*>(high << 32 | instr::opaque(static_cast<uint32_t>(bits)));
}

/// The short way for a small aligned message to a PE that is near: no loop, no call and one wait for memory.
/// Moves nothing and returns false for any other message, and for a faulty one.
template <bool kGet, class Group, class T>
HEDDLE_DEVICE bool move_small(Group group, T* dst, const T* src, uint64_t count, int pe) {
  using Pack = instr::Word16;
  constexpr uint32_t kPacks = 2;  // per thread
  const uint32_t row = group.size() * uint32_t{sizeof(Pack)};
  const auto bytes = static_cast<uint32_t>(count * sizeof(T));
  const auto to = reinterpret_cast<uintptr_t>(dst);
  const auto from = reinterpret_cast<uintptr_t>(src);
  const bool aligned = (static_cast<uint32_t>(to | from) | bytes) % sizeof(Pack) == 0;
  if (!all_of(count <= kPacks * row / sizeof(T), aligned, is_near(pe))) return false;

  const uint32_t rank = Group::scope == abi::Scope::thread ? 0 : instr::opaque(group.rank());
  const uint32_t mine = rank * uint32_t{sizeof(Pack)};
  Pack packs[kPacks];
  const auto load = [&](uintptr_t source) {
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < kPacks; ++i) {
      if (mine + i * row < bytes)
        packs[i] = instr::load(reinterpret_cast<const Pack*>(source + mine + i * row));
    }
  };
  // A put's source is local, so the checks can run while its loads are in flight.
  if (!kGet) load(from);
  Pack* const target = ahead_of_time(reinterpret_cast<Pack*>(kGet ? dst : on_pe(dst, pe)) + rank);
  const bool apart = any_of(pe != state().my_pe, !abi::overlap(to, bytes, from, bytes));
  if (kChecks && !heap_reaches(heap_end(kGet ? src : dst, bytes, apart))) return false;
  if (kGet) load(reinterpret_cast<uintptr_t>(on_pe(src, pe)));
  HEDDLE_UNROLL
  for (uint32_t i = 0; i < kPacks; ++i) {
    if (mine + i * row < bytes) instr::store(target + i * group.size(), packs[i]);
  }
  return true;
}

template <abi::Kind kKind, class RouteSet, class Group, class T>
HEDDLE_DEVICE void transfer(Group group, T* dst, const T* src, uint64_t count, int pe) {
  if (move_small<(kKind == abi::Kind::get)>(group, dst, src, count, pe)) return;
  call<RouteSet::kUnusual, move<kKind, Group, RouteSet>>(dst, src, saturated_bytes(count, sizeof(T)), pe);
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
HEDDLE_DEVICE void put_any_word(Bits* dst, Bits value, int pe) {
  check(word_access(abi::Kind::put, dst, pe));
  if (is_mapped(pe)) return store_word(on_pe(dst, pe), value);
  require_network<RouteSet>(abi::Kind::put, abi::Scope::thread, pe);
  network::put_word(pe, offset_of(dst), value, sizeof value);
}

template <class RouteSet, class Bits>
HEDDLE_DEVICE Bits get_any_word(const Bits* src, int pe) {
  check(word_access(abi::Kind::get, src, pe));
  if (is_mapped(pe)) return load_word(on_pe(src, pe));
  require_network<RouteSet>(abi::Kind::get, abi::Scope::thread, pe);
  return static_cast<Bits>(network::get_word(pe, offset_of(src), sizeof(Bits)));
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
  detail::transfer<abi::Kind::put, RouteSet>(group, dst, src, count, pe);
  group.sync();  // any thread may reuse the source, or fence for all
}

template <class Group, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void get(Group group, T* dst, const T* src, size_t count, int pe, RouteSet /*routes*/ = {}) {
  detail::require_synchronising_group<Group>();
  detail::enter_get(group);
  detail::transfer<abi::Kind::get, RouteSet>(group, dst, src, count, pe);
  group.sync();  // any thread may read the destination
}

/// One element of 1, 2, 4 or 8 bytes, as a single store that a wait on `pe` will see.
template <class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void put_value(T* dst, meta::remove_cv_t<T> value, int pe, RouteSet /*routes*/ = {}) {
  using Bits = typename detail::BitsOf<T>::type;
  auto* const word = reinterpret_cast<Bits*>(dst);
  const auto bits = instr::bit_cast<Bits>(value);
  if (HEDDLE_UNLIKELY(!detail::is_usual(word, pe)))
    return detail::call<RouteSet::kUnusual, detail::put_any_word<RouteSet, Bits>>(word, bits, pe);
  detail::store_word(detail::on_pe(word, pe), bits);
}

/// One element of 1, 2, 4 or 8 bytes, read afresh each time, so that a loop may poll it.
template <class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE T get_value(const T* src, int pe, RouteSet /*routes*/ = {}) {
  using Bits = typename detail::BitsOf<T>::type;
  const auto* const word = reinterpret_cast<const Bits*>(src);
  return instr::bit_cast<T>(
      HEDDLE_UNLIKELY(!detail::is_usual(word, pe))
          ? detail::call<RouteSet::kUnusual, detail::get_any_word<RouteSet, Bits>>(word, pe)
          : detail::load_word(detail::on_pe(word, pe)));
}

}  // namespace heddle
