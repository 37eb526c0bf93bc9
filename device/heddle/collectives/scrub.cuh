// Keeps old flags from looking fresh. A flag holds only the low bits of its epoch, so before those come round
// the members clear their mailboxes:
//   1. Meet: every line that was sent has been read.
//   2. Zero the mailbox.
//   3. Meet: nobody sends a line before all have finished zeroing.
// The meetings count up in the last word of each slot, which messages and zeroing leave alone.
#pragma once

#include <heddle/routes/exchange.cuh>

namespace heddle::detail {

/// Whether the next two rounds could find their own epoch bits in the mailbox.
HEDDLE_DEVICE bool scrub_is_due(uint32_t rounds_since_scrub) {
  return rounds_since_scrub >= state().epoch_mask;
}

template <class Group>
HEDDLE_OUTLINE void meet_to_scrub(Group group, Team team) {
  const Exchange x{team, team.shape(), 0, 0};
  const auto count_from = [&](int sender) { return reinterpret_cast<uint64_t*>(x.slot(sender + 1)) - 1; };
  const uint64_t meetings = instr::load_relaxed(count_from(x.rank())) + 1;
  group.sync();  // all threads have read that count, and their accesses come before the release
  for_members(group, x.size(), [&](int member) {
    if (x.has(abi::kMulticast)) instr::fence_alias();  // lines come by the switch, and are zeroed in place
    instr::fence_release();  // reads of old lines before the zeroing; the zeroing before new lines
    instr::store_relaxed(on_pe(count_from(x.rank()), x.pe(member)), meetings);
  });
  for_members(group, x.size(), [&](int member) {
    const uint64_t* count = count_from(member);
    wait_until([&] { return instr::load_relaxed(count) >= meetings; }, [&] { return x.site(member); });
    instr::fence_acquire();
  });
  group.sync();  // hands that on to the other threads
}

template <class Group>
HEDDLE_OUTLINE void zero_mailbox(Group group, Team team) {
  const Exchange x{team, team.shape(), 0, 0};
  HEDDLE_NO_UNROLL
  for (int slot = 0; slot < 2 * x.size(); ++slot) {
    auto* lines = reinterpret_cast<instr::Word16*>(x.slot(slot));
    const auto message_lines = static_cast<uint32_t>(x.message_bytes() / sizeof(instr::Word16));
    HEDDLE_NO_UNROLL
    for (uint32_t line = group.rank(); line < message_lines; line += group.size()) lines[line] = {};
  }
}

template <class Group>
HEDDLE_DEVICE void scrub(Group group, Team team) {
  meet_to_scrub(group, team);
  zero_mailbox(group, team);
  meet_to_scrub(group, team);
}

}  // namespace heddle::detail
