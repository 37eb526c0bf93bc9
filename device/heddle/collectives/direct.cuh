// What the direct algorithms share: their operands, and the meetings between their moves.
#pragma once

#include <heddle/collectives/share.cuh>
#include <heddle/routes/exchange.cuh>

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

/// One round of flags, released. The group has synced since its last write, and has synced again on return.
template <class Group, class Route>
HEDDLE_OUTLINE void meet(Group group, Direct<Route>& job) {
  job.x.next_round();
  const Exchange x = job.x;  // in registers while it waits
  job.route.signal(group, x, true);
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
