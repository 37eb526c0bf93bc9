// Rounds through the mailbox, as the one-shot and two-shot algorithms take them.
#pragma once

#include <heddle/collectives/call.cuh>

namespace heddle::detail {

/// Starts the call's first round by sending `source`, and commits the call.
template <class Mailbox, class Run>
HEDDLE_DEVICE Ticket open_shot(Mailbox mailbox, Run& run, const Parts& source) {
  run.x.next_round();
  mailbox.send(run.group, run.x, source);
  run.commit(run.call.algorithm == abi::Algorithm::two_shot ? 2 : 1);
  return Ticket(run.x);
}

template <class Mailbox, class Group>
HEDDLE_OUTLINE void receive_slices(Group group, Ticket round, char* buffer, uint32_t slice, uint32_t bytes) {
  Mailbox::receive(group, round.open(), Parts::each(buffer, slice, bytes), EveryMember{});
  group.sync();  // the destination is whole, and the buffer free, for every thread
}

template <class Mailbox, class Group>
HEDDLE_OUTLINE void send_slice(Group group, Ticket round, char* buffer, uint32_t slice, uint32_t bytes) {
  const Exchange x = round.open();
  Mailbox::send(group, x, Parts::each(buffer, slice, bytes).part(static_cast<uint32_t>(x.rank())));
}

/// Ends the first round, whose result is this member's part of `destination`, and takes the second if that is
/// cut into slices.
template <class Mailbox, class Group>
HEDDLE_DEVICE void close_shots(Mailbox /*mailbox*/, Group group, Ticket round, const Parts& destination) {
  group.sync();  // what arrived is in place, and the buffer free, for every thread
  if (destination.step == 0) return;
  round.next_round();
  send_slice<Mailbox>(group, round, destination.base, destination.bytes, destination.end);
  receive_slices<Mailbox>(group, round, destination.base, destination.bytes, destination.end);
}

/// A message of `bytes` that every member gets whole, or in two shots one slice of.
template <class Run>
HEDDLE_DEVICE Parts message_parts(const Run& run, const void* buffer, uint32_t bytes) {
  return run.call.algorithm == abi::Algorithm::two_shot
             ? Parts::each(buffer, mailbox_slice(bytes, run.x.size()), bytes)
             : Parts::same(buffer, bytes);
}

}  // namespace heddle::detail
