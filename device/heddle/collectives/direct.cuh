// What the direct algorithms share: their operands, and the meetings between their moves.
#pragma once

#include <heddle/collectives/share.cuh>
#include <heddle/instructions/shuffle.cuh>
#include <heddle/routes/peer.cuh>

namespace heddle::detail {

/// A direct algorithm takes this by reference, and so reads each field from the stack when it needs it:
/// the moves get the registers, and a kernel's count is that of its deepest call.
template <class Route>
struct Direct {
  Route route;
  Exchange x;
  Share share;
  char* dst;
  const char* src;
  uint64_t bytes;
};

/// The peer route's signal for all blocks of a call. A GPU serves system fences one at a time, so each block
/// only leaves its flag, and the last to come releases once and sends them all.
HEDDLE_DEVICE void signal_together(const Exchange& x, Share share) {
  if (Block::rank() >= kWarpSize) return;
  const auto channel_of = [&](uint32_t block) {
    return x.team.on_channel(x.team.channel() - share.index + static_cast<int>(block));
  };
  const auto left_by = [&](uint32_t block) {
    return reinterpret_cast<uint32_t*>(channel_of(block).counters() + 3);
  };
  uint32_t* arrivals = left_by(0) + 1;
  uint64_t arrived = 0;
  if (Block::rank() == 0) {
    instr::store_relaxed(left_by(share.index), x.flag());
    instr::fence_device();  // this block's accesses, handed over by its sync, before its arrival
    arrived = instr::atomic<instr::Atomic::add>(arrivals, 1U) + 1;
    if (arrived == share.of) instr::store_relaxed(arrivals, 0U);
    instr::fence_device();  // the other blocks' accesses before the release
  }
  Warp::sync();  // hands them to the other lanes
  if (instr::from_first_lane(0xffffffffU, arrived) != share.of) return;
  instr::fence_release();  // all blocks' accesses before any flag
  HEDDLE_NO_UNROLL
  for (uint32_t block = Warp::rank(); block < share.of; block += Warp::size()) {
    const uint32_t flag = instr::load_relaxed(left_by(block));
    auto* word = reinterpret_cast<uint64_t*>(Exchange{channel_of(block), x.shape, flag, 0}.slot(x.rank()));
    for_members(Thread{}, x.size(),
                [&](int member) { instr::store_relaxed(on_pe(word, x.pe(member)), flagged(0, flag)); });
  }
}

/// One round of flags, released. The group has synced since its last write, and has synced again on return.
template <class Group, class Route>
HEDDLE_OUTLINE void meet(Group group, Direct<Route>& job) {
  job.x.next_round();
  const Exchange x = job.x;  // in registers while it waits
  if (meta::is_same_v<Route, PeerRoute> && meta::is_same_v<Group, Block> && job.share.of > 1) {
    signal_together(x, job.share);
  } else {
    job.route.signal(group, x, true);
  }
  job.route.wait(group, x);
  group.sync();  // hands what the waiting threads acquired to the others
}

/// Completes the group's moves and meets the members, whose moves are then complete too.
template <class Group, class Route>
HEDDLE_DEVICE void complete_moves(Group group, Direct<Route>& job) {
  group.sync();  // puts every thread's moves before the signalling threads' release
  meet(group, job);
}

}  // namespace heddle::detail
