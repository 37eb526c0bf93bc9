// Keeps old flags from looking fresh. A flag holds only the low bits of its epoch, so before those come round
// the members clear their mailboxes:
//   1. Meet: every line that was sent has been read.
//   2. Zero the mailbox, but for the first word of each slot, which these two rounds rewrite.
//   3. Meet: nobody sends a line before all have finished zeroing.
#pragma once

#include <heddle/routes/peer.cuh>

namespace heddle::detail {

inline constexpr uint32_t kScrubRounds = 2;
/// The most rounds that one call takes.
inline constexpr uint32_t kLongestCall = 3;

/// Whether one more call and a scrub after it could meet a flag of the same epoch bits.
HEDDLE_DEVICE bool scrub_is_due(uint32_t epoch, uint32_t scrubbed_at) {
  return epoch - scrubbed_at > state().epoch_mask + 1 - kLongestCall - kScrubRounds;
}

/// Takes `kScrubRounds` rounds from `x.epoch` on.
template <class Group>
HEDDLE_OUTLINE void scrub(Group group, Exchange x) {
  PeerRoute route;
  HEDDLE_NO_UNROLL
  for (uint32_t round = 0; round < kScrubRounds; ++round) {
    complete_moves(group, route, x);
    if (round != 0) return;
    const uint32_t words = x.slot_bytes() / sizeof(uint64_t);
    HEDDLE_NO_UNROLL
    for (int slot = 0; slot < 2 * x.size(); ++slot) {
      auto* first = reinterpret_cast<uint64_t*>(x.mailbox()) + static_cast<uint32_t>(slot) * words;
      HEDDLE_NO_UNROLL
      for (uint32_t word = 1 + group.rank(); word < words; word += group.size()) first[word] = 0;
    }
  }
}

}  // namespace heddle::detail
