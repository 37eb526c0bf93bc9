// What an algorithm may ask of a route. A route is a small value; every thread of the group makes each call,
// with equal arguments. Remote memory is named by a symmetric address (its offset) and a team rank.
//
//   Flags, for the round that `x` is in:
//     signal(group, x, release)  Makes the round's flag reach every member, this one too. The group has
//     synced
//                                since its last move. With `release`, all that the group wrote or moved, and
//                                whatever it has read, is done before any member can see the flag.
//     wait(group, x)             Waits for every member's flag and acquires. The caller syncs the group next.
//   A flag is `flagged(0, x.flag())` at `x.slot(x.rank())` on the receiver; the next 8 bytes may be written
//   as zeros. `await_flags` is the usual `wait`.
//
//   Moves, of any alignment and size, 0 too. `src` and `local` are any memory that the caller can reach.
//   A move needs to be complete, and its source reusable, only at the next `signal` with `release`.
//     put(group, x, rank, dst, src, bytes)                 `rank` may be this PE's
//     put_strided(group, x, rank, dst, dst_stride, src, src_stride, count)   the same for spaced packs
//     put_all(group, x, dst, src, bytes, skip_self)        with `skip_self` this PE has the bytes already,
//     and
//                                                          `src` is its `dst`; writing them again is harmless
//     reduce(group, x, local, src, count, op)              local[i] = the members' src[i], combined in rank
//     order reduce_to_all(group, x, dst, src, count, op)         the same into every member's `dst`, which
//     may be `src` multicasts(x)                                        whether put_all sends its bytes over
//     the link just once
//   `reduce_spread` (routes/peer.cuh) combines strided chunks with the same bits as every other route.
//
// Small messages on mapped teams bypass the moves; see routes/mailbox.cuh.
#pragma once

#include <heddle/routes/exchange.cuh>

namespace heddle::detail {

/// One round of flags, released. The group has synced since its last write, and has synced again on return.
template <class Group, class Route>
HEDDLE_OUTLINE void meet(Group group, Route& route, Exchange& x) {
  x.next_round();
  const Exchange round = x;  // in registers while it waits
  route.signal(group, round, true);
  route.wait(group, round);
  group.sync();  // hands what the waiting threads acquired to the others
}

/// Completes the group's moves and meets the members, whose moves are then complete too.
template <class Group, class Route>
HEDDLE_DEVICE void complete_moves(Group group, Route& route, Exchange& x) {
  group.sync();  // puts every thread's moves before the signalling threads' release
  meet(group, route, x);
}

}  // namespace heddle::detail
