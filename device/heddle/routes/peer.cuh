// The peer route: loads and stores to the members' mapped spans.
#pragma once

#include <heddle/primitives/reduce_copy.cuh>
#include <heddle/routes/route.cuh>

namespace heddle::detail {

/// Combines `src` into `dst_copies` destinations that start at `dst` and are spaced like the sources.
/// The one instance per type and operator that all groups but Thread share.
template <bool kAlone, class T, class Op>
HEDDLE_OUTLINE void reduce_spread(Lanes<kAlone> lanes, Spread<const T> src, T* dst, int dst_copies,
                                  uint64_t count, Op op) {
  reduce_copy_on(lanes, src, Spread<T>{dst, src.spacing, dst_copies}, count, op);
}

/// Copies to every destination, starting after `rank` so that the members' stores spread out.
template <bool kAlone>
HEDDLE_OUTLINE void copy_spread(Lanes<kAlone> lanes, const char* src, Spread<char> dst, int rank,
                                bool skip_self, uint64_t bytes) {
  const auto in_turn = [=](int i) {
    return dst[rank + 1 + i - (rank + 1 + i < dst.copies ? 0 : dst.copies)];
  };
  reduce_copy_on(lanes, as_side(src), indexed(dst.copies - (skip_self ? 1 : 0), in_turn), bytes,
                 NoOperator{});
}

struct PeerRoute {
  template <class Group>
  HEDDLE_DEVICE static void signal(Group group, const Exchange& x, bool release) {
    if (static_cast<int>(group.rank()) >= x.size()) return;
    auto* word = reinterpret_cast<uint64_t*>(x.slot(x.rank()));
    const uint64_t value = flagged(0, x.flag());
    if (release) instr::fence_release();  // the group's accesses, handed over by its sync, before the flags
    for_members(group, x.size(), [&](int member) { instr::store_relaxed(on_pe(word, x.pe(member)), value); });
  }

  template <class Group>
  HEDDLE_DEVICE static void wait(Group group, const Exchange& x) {
    await_flags(group, x);
  }

  HEDDLE_DEVICE static bool multicasts(const Exchange& /*x*/) { return false; }

  template <class Group>
  HEDDLE_DEVICE static void put(Group group, const Exchange& x, int rank, void* dst, const void* src,
                                uint64_t bytes) {
    // A short put keeps only a few warps busy. Each target starts at others, so that such puts overlap.
    constexpr uint32_t kBytesPerWarp = 4096;
    auto lanes = lanes_of(group);
    const auto busy = static_cast<uint32_t>((bytes + kBytesPerWarp - 1) / kBytesPerWarp) * kWarpSize;
    if (busy < lanes.size) lanes.rank = (lanes.rank + static_cast<uint32_t>(rank) * busy) % lanes.size;
    copy_bytes_on(lanes, on_pe(static_cast<char*>(dst), x.pe(rank)), static_cast<const char*>(src), bytes);
  }

  template <class Group, class P>
  HEDDLE_DEVICE static void put_strided(Group group, const Exchange& x, int rank, P* dst, int64_t dst_stride,
                                        const P* src, int64_t src_stride, uint64_t count) {
    P* target = on_pe(dst, x.pe(rank));
    for (int64_t i = group.rank(); i < static_cast<int64_t>(count); i += group.size()) {
      store_pack(target + i * dst_stride, 0, load_pack<P, NoOperator>(src + i * src_stride, 0));
    }
  }

  template <class Group>
  HEDDLE_DEVICE static void put_all(Group group, const Exchange& x, void* dst, const void* src,
                                    uint64_t bytes, bool skip_self) {
    copy_spread(lanes_of(group), static_cast<const char*>(src),
                over_members(x.team, x.shape, static_cast<char*>(dst)), x.rank(), skip_self, bytes);
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce(Group group, const Exchange& x, T* local, const T* src, uint64_t count,
                                   Op op) {
    reduce_spread(lanes_of(group), over_members(x.team, x.shape, src), local, 1, count, op);
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce_to_all(Group group, const Exchange& x, T* dst, const T* src,
                                          uint64_t count, Op op) {
    reduce_spread(lanes_of(group), over_members(x.team, x.shape, src), on_pe(dst, x.pe(0)), x.size(), count,
                  op);
  }
};

}  // namespace heddle::detail
