// Rounds through the mailbox, as the one-shot and two-shot algorithms take them.
#pragma once

#include <heddle/collectives/call.cuh>

namespace heddle::detail {

/// Starts the call's first round by sending `source`, and commits the call.
template <class Mailbox, class Run>
HEDDLE_DEVICE void open_shot(Mailbox mailbox, Run& run, const Parts& source) {
  run.x.next_round();
  mailbox.send(run.group, run.x, source);
  run.commit(run.call.algorithm == abi::Algorithm::two_shot ? 2 : 1);
}

/// Ends the first round, whose result is this member's part of `destination`. If that is cut into slices,
/// a second round gives each member all of them.
template <class Mailbox, class Run>
HEDDLE_DEVICE void close_shots(Mailbox mailbox, Run& run, const Parts& destination) {
  run.group.sync();  // what arrived is in place, and the buffer free, for every thread
  if (destination.step == 0) return;
  run.x.shape = run.x.team.shape();  // quicker to load again than to hold
  run.x.next_round();
  const uint32_t own = static_cast<uint32_t>(run.x.rank()) * destination.step;
  const uint32_t first = own < destination.end ? own : destination.end;
  mailbox.send(run.group, run.x,
               Parts{destination.base + first, 0, destination.bytes, destination.end - first});
  mailbox.receive(run.group, run.x, destination, EveryMember{});
  run.group.sync();  // likewise
}

/// A message of `bytes` that every member gets whole, or in two shots one slice of.
template <class Run>
HEDDLE_DEVICE Parts message_parts(const Run& run, const void* buffer, uint32_t bytes) {
  return run.call.algorithm == abi::Algorithm::two_shot
             ? Parts::each(buffer, mailbox_slice(bytes, run.x.size()), bytes)
             : Parts::same(buffer, bytes);
}

}  // namespace heddle::detail
