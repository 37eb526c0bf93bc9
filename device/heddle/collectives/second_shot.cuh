// The second round of a two-shot reduce or broadcast through the mailbox.
#pragma once

#include <heddle/routes/mailbox.cuh>

namespace heddle::detail {

/// Each member holds its own part of `slices`, and its group has synced. Afterwards each holds all parts.
template <class Group>
HEDDLE_OUTLINE void share_slices(Group group, Exchange x, Parts slices) {
  const uint32_t own = static_cast<uint32_t>(x.rank()) * slices.step;
  const uint32_t first = own < slices.end ? own : slices.end;
  send_parts(group, x, Parts{slices.base + first, 0, slices.bytes, slices.end - first});
  receive_lines(group, x, EveryLine(x.size(), slices.bytes), slices,
                [&](int member) { return member == x.rank() ? -1 : member; });
  group.sync();  // the destination is whole, and the buffer free, for every thread
}

}  // namespace heddle::detail
