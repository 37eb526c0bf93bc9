// Puts and gets. `pe` is a world PE, perhaps the caller's own. The remote side is a symmetric address; the
// local side is any memory that the caller reaches, at any alignment.
//
// A group's call synchronises it on entry and on return. When a put returns its source may be reused, and
// `quiet` or a barrier completes it. When a get returns the data is there.
#pragma once

#include <heddle/primitives/reduce_copy.cuh>
#include <heddle/rma/bits.cuh>
#include <heddle/rma/checks.cuh>
#include <heddle/rma/unmapped.cuh>

namespace heddle {
namespace detail {

template <class Group>
HEDDLE_DEVICE void require_synchronising_group() {
  HEDDLE_REQUIRE_GROUP(Group);
  static_assert(Group::scope != abi::Scope::grid,
                "give each block its own part and call with heddle::Block{}");
}

/// A contiguous put or get, between the group's two synchronisations.
template <class Group>
HEDDLE_DEVICE void move(Group group, abi::Kind kind, void* dst, const void* src, uint64_t bytes, int pe,
                        uint64_t heap_bytes) {
  using Pack = instr::Word16;
  const Access access{kind, Group::scope, 1, pe, dst, src, bytes};
  const bool is_get = kind == abi::Kind::get;
  const uint64_t unaligned =
      (reinterpret_cast<uintptr_t>(dst) | reinterpret_cast<uintptr_t>(src) | bytes) % sizeof(Pack);

  // At most one pack a thread needs no loop and no call.
  if (unaligned == 0 && bytes <= group.size() * sizeof(Pack) && state().all_mapped) {
    const bool has_pack = group.rank() * sizeof(Pack) < bytes;
    const Pack* from = static_cast<const Pack*>(src) + group.rank();
    Pack* to = static_cast<Pack*>(dst) + group.rank();
    Pack pack{};
    if (has_pack && !is_get) pack = instr::load(from);  // local, so it may overlap the check's own load
    check(access, heap_bytes);
    if (has_pack && is_get) pack = instr::load(on_pe(from, pe));
    if (has_pack) instr::store(is_get ? to : on_pe(to, pe), pack);
    return;
  }
  check(access, heap_bytes);
  if (HEDDLE_UNLIKELY(!is_mapped(pe))) {
    is_get ? get_unmapped(group, dst, src, bytes, pe) : put_unmapped(group, dst, src, bytes, pe);
  } else {
    copy_bytes(group, is_get ? dst : on_pe(dst, pe), is_get ? on_pe(src, pe) : src, bytes);
  }
}

/// The entry of a get. An earlier atomic or `get_value` of the group may be what says that the data is ready
/// (a lock, a polled flag); the fence makes that read an acquire, so that no stale line serves the get.
template <class Group>
HEDDLE_DEVICE void enter_get(Group group) {
  instr::fence_acquire();
  group.sync();
}

}  // namespace detail

template <class Group, class T>
HEDDLE_DEVICE void put(Group group, T* dst, const T* src, size_t count, int pe) {
  detail::require_synchronising_group<Group>();
  const uint64_t heap_bytes = detail::heap_bytes();
  group.sync();  // any thread may have written the source
  detail::move(group, abi::Kind::put, dst, src, detail::saturated_bytes(count, sizeof(T)), pe, heap_bytes);
  group.sync();  // any thread may reuse the source, or fence for all
}

template <class Group, class T>
HEDDLE_DEVICE void get(Group group, T* dst, const T* src, size_t count, int pe) {
  detail::require_synchronising_group<Group>();
  const uint64_t heap_bytes = detail::heap_bytes();
  detail::enter_get(group);
  detail::move(group, abi::Kind::get, dst, src, detail::saturated_bytes(count, sizeof(T)), pe, heap_bytes);
  group.sync();  // any thread may read the destination
}

/// One element of 1, 2, 4 or 8 bytes, as a single store that a wait on `pe` will see.
template <class T>
HEDDLE_DEVICE void put_value(T* dst, meta::remove_cv_t<T> value, int pe) {
  detail::check(detail::word_access(abi::Kind::put, dst, pe));
  if (HEDDLE_UNLIKELY(!detail::is_mapped(pe))) {
    detail::put_word_unmapped(dst, detail::widen(value), sizeof(T), pe);
  } else if constexpr (sizeof(T) == 1) {
    instr::store(detail::on_pe(dst, pe), value);
  } else {
    instr::store_relaxed(detail::on_pe(dst, pe), value);
  }
}

/// One element of 1, 2, 4 or 8 bytes, read afresh each time, so that a loop may poll it.
template <class T>
HEDDLE_DEVICE T get_value(const T* src, int pe) {
  detail::check(detail::word_access(abi::Kind::get, src, pe));
  if (HEDDLE_UNLIKELY(!detail::is_mapped(pe)))
    return detail::narrow<T>(detail::get_word_unmapped(src, sizeof(T), pe));
  if constexpr (sizeof(T) == 1) {
    // The narrowest strong load has two bytes.
    const auto address = reinterpret_cast<uintptr_t>(detail::on_pe(src, pe));
    const uint16_t pair = instr::load_relaxed(reinterpret_cast<const uint16_t*>(address & ~uintptr_t{1}));
    return detail::narrow<T>(pair >> (address % 2 * 8));
  } else {
    return instr::load_relaxed(detail::on_pe(src, pe));
  }
}

}  // namespace heddle
