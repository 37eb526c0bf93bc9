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

/// The round after `first_round`. Each member holds its own part of `slices`, and afterwards all.
template <class Mailbox, class Group>
HEDDLE_OUTLINE void share_slices(Mailbox mailbox, Group group, Ticket first_round, Parts slices) {
  first_round.next_round();
  const Exchange x = first_round.open();
  mailbox.send(group, x, slices.part(static_cast<uint32_t>(x.rank())));
  mailbox.receive(group, x, slices, EveryMember{});
  group.sync();  // the destination is whole, and the buffer free, for every thread
}

/// Ends the first round, whose result is this member's part of `destination`, and takes the second if that is
/// cut into slices.
template <class Mailbox, class Run>
HEDDLE_DEVICE void close_shots(Mailbox mailbox, const Run& run, const Parts& destination) {
  run.group.sync();  // what arrived is in place, and the buffer free, for every thread
  if (destination.step != 0) share_slices(mailbox, run.group, Ticket(run.x), destination);
}

/// A message of `bytes` that every member gets whole, or in two shots one slice of.
template <class Run>
HEDDLE_DEVICE Parts message_parts(const Run& run, const void* buffer, uint32_t bytes) {
  return run.call.algorithm == abi::Algorithm::two_shot
             ? Parts::each(buffer, mailbox_slice(bytes, run.x.size()), bytes)
             : Parts::same(buffer, bytes);
}

}  // namespace heddle::detail
