// Rounds through the mailbox, as the one-shot and two-shot algorithms take them.
#pragma once

#include <heddle/collectives/call.cuh>
#include <heddle/routes/mailbox.cuh>

namespace heddle::detail {

/// Starts the call's first round by sending `source`, and commits the call.
template <class Run>
HEDDLE_DEVICE Ticket open_shot(Run& run, const Parts& source, bool is_inline) {
  run.x.next_round();
  if (is_inline) send_inline(run.group, run.x, source);
  run.commit(run.call.algorithm == abi::Algorithm::two_shot ? 2 : 1);
  const Ticket round(run.x);
  if (!is_inline) send_parts(run.group, round, source);
  return round;
}

/// A whole round that only copies; see `receive_items` for `root`.
template <class Run, class Root>
HEDDLE_DEVICE Ticket copy_shot(Run& run, const Parts& source, const Parts& destination, Root root) {
  const bool is_inline = one_item_each(run.group, run.x, destination.bytes, source, destination);
  const Ticket round = open_shot(run, source, is_inline);
  if (is_inline) {
    receive_inline(run.group, run.x, destination, root);
  } else {
    receive_parts(run.group, round, destination, root);
  }
  run.group.sync();  // what arrived is in place, and the buffer free, for every thread
  return round;
}

/// The round after `round`, if `slices` is cut at all: each member holds its own part, and afterwards all.
template <class Group>
HEDDLE_DEVICE void share_slices(Group group, Ticket round, const Parts& slices) {
  if (slices.step == 0) return;
  round.next_round();
  const uint32_t own = static_cast<uint32_t>(round.team().rank()) * slices.step;
  const uint32_t first = own < slices.end ? own : slices.end;
  send_parts(group, round, Parts{slices.base + first, 0, slices.bytes, slices.end - first});
  receive_parts(group, round, slices, EveryMember{});
  group.sync();  // as in `copy_shot`
}

/// A message of `bytes` that every member gets whole, or in two shots one slice of.
template <class Run>
HEDDLE_DEVICE Parts message_parts(const Run& run, const void* buffer, uint32_t bytes) {
  return run.call.algorithm == abi::Algorithm::two_shot
             ? Parts::each(buffer, mailbox_slice(bytes, run.x.size()), bytes)
             : Parts::same(buffer, bytes);
}

}  // namespace heddle::detail
