// The one function through which every device wait goes.
#pragma once

#include <heddle/team.cuh>

namespace heddle::detail {

/// The unit that is stored and polled as one access: four bytes of payload under a flag.
HEDDLE_DEVICE uint64_t flagged(uint32_t payload, uint32_t flag) { return uint64_t{flag} << 32 | payload; }
HEDDLE_DEVICE uint32_t flag_of(uint64_t word) { return static_cast<uint32_t>(word >> 32); }

/// A wait on no variable of the user's. For members, the call comes from the channel's record.
template <abi::Awaited kAwaited>
struct WaitFor {
  Team team = Team::world();
  int rank = -1;
};

/// Every visit to a wait's slow path. `since` is 0 on the first; the result is its value for the next.
/// A long wait ends the kernel if the host has asked for that, and else publishes `head` and `kDetails`
/// words.
template <uint32_t kDetails, class Detail>
HEDDLE_DEVICE uint32_t check_wait(uint32_t since, abi::WaitHead head, uint32_t slot_index, Detail detail) {
  const uint32_t now = clock_ticks();
  if (since == 0) return now;
  if (now - since < abi::kQuietWaitMs) return since;
  if (instr::load_relaxed(&state().reports->abort) != 0) end_on_request();

  // The first thread in each tick writes. One that was held up since it read the clock stays out.
  constexpr uint32_t kLongestDelay = 1024;
  uint32_t* written = &state().live->wait_ticks[slot_index];
  const uint32_t last = instr::load_relaxed(written);
  if (last - now < kLongestDelay ||
      instr::atomic<instr::Atomic::compare_exchange>(written, now, last) != last)
    return since;
  abi::WaitSlot& slot = state().reports->waits[slot_index];
  instr::store_relaxed(&slot.since, flagged(since, now));
  instr::store_relaxed(&slot.head, flagged(instr::bit_cast<uint32_t>(head), now));
  HEDDLE_NO_UNROLL
  for (uint32_t i = 0; i != kDetails; i = instr::opaque(i + 1))
    instr::store_relaxed(slot.detail + i, flagged(detail(i), now));
  return since;
}

/// Collectives and other waits have half the slots each, so that neither hides the other.
inline constexpr uint32_t kSlotsEach = abi::kWaitSlots / 2;

/// A cold block of its caller: a call that returns would add its registers to all that are live, and a
/// barrier has only 32.
template <abi::Awaited kAwaited>
HEDDLE_DEVICE uint32_t still_waiting(uint32_t since, WaitFor<kAwaited> site) {
  constexpr bool kCollective = kAwaited == abi::Awaited::member || kAwaited == abi::Awaited::blocks;
  constexpr uint32_t kDetails = kAwaited == abi::Awaited::member ? sizeof(abi::Call) / 4 : 0;
  // Or the addresses would be worked out before the wait, and held.
  const uint32_t handle = kCollective ? instr::only_after(since, site.team.handle()) : 0;
  const uint32_t channel = kCollective ? instr::opaque(site.team.channel()) : 0;
  const uint32_t slot =
      kCollective ? (handle * 7 + channel) % kSlotsEach : instr::only_after(since, kSlotsEach);
  const abi::WaitHead head{channel, handle, static_cast<uint32_t>(kAwaited), site.rank};
  return check_wait<kDetails>(since, head, slot, [&](uint32_t i) {
    const Team team(static_cast<int>(handle), static_cast<int>(channel));
    return instr::load_relaxed(reinterpret_cast<const uint32_t*>(&team.channel_state().call) + i);
  });
}

HEDDLE_OUTLINE uint32_t still_waiting(uint32_t since, const abi::ValueWait& site) {
  const uint32_t slot = kSlotsEach + static_cast<uint32_t>(site.address / 8) % kSlotsEach;
  return check_wait<sizeof site / 4>(since, {0, 0, static_cast<uint32_t>(abi::Awaited::value), -1}, slot,
                                     [&](uint32_t i) {
                                       uint32_t word;
                                       memcpy(&word, reinterpret_cast<const char*>(&site) + i * 4, 4);
                                       return word;
                                     });
}

/// Polls `ready()` until it holds; acquires nothing. `describe()` gives a WaitFor or an abi::ValueWait, and
/// runs only in long waits.
template <class Ready, class Describe>
HEDDLE_DEVICE void wait_until(Ready ready, Describe describe) {
  uint32_t since = 0;
  HEDDLE_NO_UNROLL
  while (!ready()) {
    if (HEDDLE_UNLIKELY(instr::check_is_due())) since = still_waiting(since, describe());
    instr::pause();
  }
}

}  // namespace heddle::detail
