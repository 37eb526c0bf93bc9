// Rounds through the mailbox, as the one-shot and two-shot algorithms take them.
#pragma once

#include <heddle/collectives/call.cuh>
#include <heddle/routes/mailbox.cuh>

namespace heddle::detail {

/// Starts the call's first round by sending `source`, and commits the call.
template <class Run>
HEDDLE_DEVICE void open_shot(Run& run, const Parts& source, bool is_inline) {
  const uint32_t rounds = run.call.algorithm == abi::Algorithm::two_shot ? 2 : 1;
  run.x.next_round();
  if (is_inline) send_inline(run.group, run.x, source);
  run.commit(rounds);
  if (!is_inline) send_parts(run.group, Ticket::of(run.x), source);
}

/// A whole round that only copies; see `receive_items` for `root`.
template <class Run>
HEDDLE_DEVICE void copy_shot(Run& run, const Parts& source, const Parts& destination, int root) {
  if (one_item_each(run.group, run.x, destination.bytes, source, destination)) {
    open_shot(run, source, true);
    receive_inline(run.group, run.x, destination, root);
  } else {
    open_shot(run, source, false);
    receive_parts(run.group, Ticket::of(run.x), destination, root);
  }
  run.group.sync();  // what arrived is in place, and the buffer free, for every thread
}

/// The second round of a two-shot call. Each member holds its own part of `slices`, and afterwards all.
template <class Run>
HEDDLE_DEVICE void share_slices(Run& run, const Parts& slices) {
  run.x.next_round();
  const uint32_t own = static_cast<uint32_t>(run.x.team.rank()) * slices.step;
  const uint32_t first = own < slices.end ? own : slices.end;
  send_parts(run.group, Ticket::of(run.x), Parts{slices.base + first, 0, slices.bytes, slices.end - first});
  receive_parts(run.group, Ticket::of(run.x), slices, kEveryMember);
  run.group.sync();  // as in `copy_shot`
}

/// A message of `bytes` that every member gets whole, or in two shots one slice of.
template <class Run>
HEDDLE_DEVICE Parts message_parts(const Run& run, const void* buffer, uint32_t bytes) {
  return run.call.algorithm == abi::Algorithm::two_shot
             ? Parts::each(buffer, mailbox_slice(bytes, run.x.size()), bytes)
             : Parts::same(buffer, bytes);
}

}  // namespace heddle::detail
