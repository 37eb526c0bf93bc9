// The peer route: loads and stores to the members' mapped spans. Its calls are those of every route.
//
// A route is a small value. Every thread of the group makes each call, with equal arguments. Remote memory is
// named by a team rank and a symmetric address. Moves take any size and alignment, and any memory that the
// caller can reach on the local side; they need to be complete only at the next `signal` that releases.
// Small messages on mapped teams bypass them; see routes/mailbox.cuh.
#pragma once

#include <heddle/primitives/reduce_copy.cuh>
#include <heddle/routes/exchange.cuh>

namespace heddle::detail {

/// Combines `src` into `dst_copies` destinations that start at `dst` and are spaced like the sources.
/// The one instance per type and operator that all groups but Thread share.
template <bool kAlone, class T, class Op>
HEDDLE_OUTLINE void reduce_spread(Lanes<kAlone> lanes, Spread<const T> src, T* dst, int dst_copies,
                                  uint64_t count, Op op) {
  reduce_copy_on(lanes, src, Spread<T>{dst, src.step, dst_copies}, count, op);
}

/// The same for a team whose members lie at no constant stride, which only `nvshmemx_team_init` makes.
/// Slower, but small: every reduction carries it.
template <bool kAlone, class T, class Op>
HEDDLE_OUTLINE void reduce_listed(Lanes<kAlone> lanes, Team team, const T* src, T* dst, bool to_all,
                                  uint64_t count, Op op) {
  const Members<const T> sources{src, team, 0, team.size()};
  const Members<T> destinations{dst, team, team.rank(), to_all ? sources.count : 1};
  const uint64_t bytes = count * sizeof(T);
  uint64_t packed = 0;
  if constexpr (kFitsOneWord<T>) {
    packed = (low_bits(src) | low_bits(dst)) % 16 == 0 ? bytes / 16 * 16 : 0;
    HEDDLE_NO_UNROLL
    for (uint64_t at = uint64_t{lanes.rank} * 16; at < packed; at += lanes.size * 16)
      move_one<T, Pack<16>>(sources, destinations, at, op);
  }
  HEDDLE_NO_UNROLL
  for (uint64_t at = packed + lanes.rank * sizeof(T); at < bytes; at += lanes.size * sizeof(T)) {
    move_one<T, ElementPack<T>>(sources, destinations, at, op);
  }
}

template <bool kAlone>
HEDDLE_OUTLINE void copy_to_members(Lanes<kAlone> lanes, const char* src, Members<char> dst, uint64_t bytes) {
  reduce_copy_on(lanes, as_side(src), dst, bytes, NoOperator{});
}

struct PeerRoute {
  /// Sends the flag of the round that `x` is in to every member, this one too. The group has synced since its
  /// last move. With `release`, all that it read, wrote or moved is done before a member sees the flag.
  template <class Group>
  HEDDLE_DEVICE static void signal(Group group, const Exchange& x, bool release) {
    if (static_cast<int>(group.rank()) >= x.size()) return;
    auto* word = reinterpret_cast<uint64_t*>(x.slot(x.rank()));
    const uint64_t value = flagged(0, x.flag());
    if (release) instr::fence_release();  // the group's accesses, handed over by its sync, before the flags
    for_members(group, x.size(), [&](int member) { instr::store_relaxed(on_pe(word, x.pe(member)), value); });
  }

  /// Waits for every member's flag and acquires. The caller syncs the group next.
  template <class Group>
  HEDDLE_DEVICE static void wait(Group group, const Exchange& x) {
    await_flags(group, x);
  }

  /// Whether `put_all` sends its bytes over the link just once.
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

  /// With `skip_self`, `src` is this PE's own `dst`; writing it again would do no harm.
  template <class Group>
  HEDDLE_DEVICE static void put_all(Group group, const Exchange& x, void* dst, const void* src,
                                    uint64_t bytes, bool skip_self) {
    // From the right-hand neighbour on, so that the members' stores spread over the links.
    const Members<char> members{static_cast<char*>(dst), x.team, x.after(1), x.size() - (skip_self ? 1 : 0)};
    copy_to_members(lanes_of(group), static_cast<const char*>(src), members, bytes);
  }

  /// This route only. Names a symmetric `source` of this PE to every member, along with the next round's
  /// flag.
  template <class Group>
  HEDDLE_DEVICE static void announce(Group group, Exchange x, const void* source) {
    x.next_round();
    for_members(group, x.size(), [&](int member) {
      instr::store_relaxed(on_pe(announced(x, x.rank()), x.pe(member)), offset_of(source));
    });
  }

  /// This route only. Copies `bytes` from `first` on, of the source that `rank` announced for the round just
  /// ended, to the same part of every member's `dst`.
  template <class Group>
  HEDDLE_DEVICE static void relay(Group group, const Exchange& x, int rank, char* dst, uint64_t first,
                                  uint64_t bytes) {
    const char* source = on_pe(state().local + instr::load_relaxed(announced(x, rank)), x.pe(rank));
    put_all(group, x, dst + first, source + first, bytes, false);
  }

  /// local[i] = the members' src[i], combined in rank order.
  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce(Group group, const Exchange& x, T* local, const T* src, uint64_t count,
                                   Op op) {
    combine(group, x, local, false, src, count, op);
  }

  /// The same into every member's `dst`, which may be `src`.
  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce_to_all(Group group, const Exchange& x, T* dst, const T* src,
                                          uint64_t count, Op op) {
    combine(group, x, dst, true, src, count, op);
  }

 private:
  /// The word behind the flag. An offset lies below 2^48, so a later poll of that line finds no flag in it.
  HEDDLE_DEVICE static uint64_t* announced(const Exchange& x, int sender) {
    return reinterpret_cast<uint64_t*>(x.slot(sender)) + 1;
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void combine(Group group, const Exchange& x, T* dst, bool to_all, const T* src,
                                    uint64_t count, Op op) {
    if (HEDDLE_UNLIKELY(x.shape.pe_stride == 0))
      return reduce_listed(lanes_of(group), x.team, src, dst, to_all, count, op);
    const Spread<const T> sources{on_pe(src, x.shape.first_pe),
                                  x.shape.pe_stride * static_cast<int64_t>(state().span), x.size()};
    reduce_spread(lanes_of(group), sources, to_all ? on_pe(dst, x.shape.first_pe) : dst,
                  to_all ? x.size() : 1, count, op);
  }
};

}  // namespace heddle::detail
