// The multimem route: the switch fans stores out and reduces loads. Moves to one member stay with peers.
#pragma once

#include <heddle/routes/peer.cuh>

namespace heddle::detail {

/// Whether the switch reduces T. fp8 stays with peers: the switch cannot sum it in fp32, and only some
/// targets have it, while all members must choose alike.
template <class T, class Op>
inline constexpr bool kSwitchReduces =
    multimem_load_reduce_supported<T, Op, (sizeof(T) < 4 ? 4 : sizeof(T))> &&
    !(is_narrow_float<T> && sizeof(T) == 1);

template <bool kAlone, class T, class Destination, class Op>
HEDDLE_OUTLINE void reduce_on_switch(Lanes<kAlone> lanes, Multicast<const T> src, Destination dst,
                                     uint64_t count, Op op) {
  reduce_copy_on<4>(lanes, as_side(src), as_side(dst), count, op);
}

template <bool kAlone>
HEDDLE_OUTLINE void copy_to_switch(Lanes<kAlone> lanes, const char* src, Multicast<char> dst,
                                   uint64_t bytes) {
  reduce_copy_on(lanes, as_side(src), as_side(dst), bytes, NoOperator{});
}

/// A round is one multicast add to the counter of the round's parity. The addend holds the flag, so the
/// counter reaches the awaited value only if all members are in the same call.
struct MultimemRoute : PeerRoute {
  template <class Group>
  HEDDLE_DEVICE static void signal(Group group, const Exchange& x, bool release) {
    if (group.rank() != 0) return;
    if (release) {
      // Data written at one of the two addresses is read at the other, in both directions.
      instr::fence_alias();
      instr::fence_release();  // the group's accesses, handed over by its sync, before the add
    }
    multimem_reduce<Sum>(on_switch(x.team, counter(x)), addend(x));
  }

  template <class Group>
  HEDDLE_DEVICE static void wait(Group group, const Exchange& x) {
    if (group.rank() != 0) return;
    uint64_t& arrivals = x.team.channel_state().arrivals[x.epoch & 1];
    const uint64_t awaited = arrivals + addend(x) * static_cast<uint32_t>(x.size());
    arrivals = awaited;
    const uint64_t* replica = counter(x);
    wait_until([&] { return instr::load_relaxed(replica) == awaited; }, [&] { return x.site(-1); });
    instr::fence_acquire();
  }

  HEDDLE_DEVICE static bool multicasts(const Exchange& /*x*/) { return true; }

  template <class Group>
  HEDDLE_DEVICE static void put_all(Group group, const Exchange& x, void* dst, const void* src,
                                    uint64_t bytes, bool /*skip_self*/) {
    copy_to_switch(lanes_of(group), static_cast<const char*>(src), on_switch(x.team, static_cast<char*>(dst)),
                   bytes);
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce(Group group, const Exchange& x, T* local, const T* src, uint64_t count,
                                   Op op) {
    reduce_on_switch(lanes_of(group), on_switch(x.team, src), local, count, op);
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce_to_all(Group group, const Exchange& x, T* dst, const T* src,
                                          uint64_t count, Op op) {
    reduce_on_switch(lanes_of(group), on_switch(x.team, src), on_switch(x.team, dst), count, op);
  }

 private:
  HEDDLE_DEVICE static uint64_t* counter(const Exchange& x) { return x.team.counters() + (x.epoch & 1); }
  HEDDLE_DEVICE static uint64_t addend(const Exchange& x) { return flagged(1, x.flag()); }
};

}  // namespace heddle::detail
