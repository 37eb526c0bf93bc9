// The loop that every measuring kernel runs.
#pragma once

#include <heddle/groups.cuh>

#include "work.hpp"

namespace heddle::perftest {

/// Runs `call(dst, src, root, index)` back to back. The group's first thread notes the clock after each.
template <class Group, class Call>
HEDDLE_DEVICE void timed(Group group, const Work& work, Call call) {
  const bool leads = group.rank() == 0;
  if (leads) {
    work.stamps[work.calls + 1] = instr::nanoseconds();
    work.stamps[0] = static_cast<uint64_t>(clock64());
  }
  int slot = 0;
  int root = work.first_root;
  HEDDLE_NO_UNROLL
  for (int index = 0; index < work.calls; ++index) {
    const size_t offset = static_cast<size_t>(slot) * work.slot_bytes;
    call(work.dst + offset, work.src + offset, root, index);
    if (leads) work.stamps[index + 1] = static_cast<uint64_t>(clock64());
    if (++root == work.pes) root = 0;
    if (++slot == work.slots) {
      slot = 0;
      root = work.first_root;
    }
  }
  if (leads) {
    const uint64_t now = instr::nanoseconds();
    work.stamps[work.calls + 1] = now - work.stamps[work.calls + 1];
  }
}

}  // namespace heddle::perftest
