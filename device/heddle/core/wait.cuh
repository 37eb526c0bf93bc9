// How a kernel waits, and tells the host of a wait that lasts. Waits for the proxy are in network_ring.cuh.
#pragma once

#include <heddle/core/trace.cuh>

namespace heddle {

/// The values of NVSHMEM_CMP_*. The variable stands on the left.
enum class Compare : int {
  eq,
  ne,
  gt,
  le,
  lt,
  ge
};  // NOLINT(performance-enum-size): as a C caller passed it

}  // namespace heddle

namespace heddle::detail {

/// A wrapping clock that is never 0.
HEDDLE_DEVICE uint32_t clock_ticks() {
  return static_cast<uint32_t>(instr::nanoseconds() >> abi::kTickShift) | 1U;
}

/// The unit that is stored and polled as one access: four bytes of payload under a flag.
HEDDLE_DEVICE uint64_t flagged(uint32_t payload, uint32_t flag) { return uint64_t{flag} << 32 | payload; }
HEDDLE_DEVICE uint32_t flag_of(uint64_t word) { return static_cast<uint32_t>(word >> 32); }

/// A wait on no variable of the user's. For members, the call comes from the channel's record.
template <abi::Awaited kAwaited>
struct WaitFor {
  Team team = Team::world();
  int pe = -1;
  uint32_t opens = 0;  ///< for members: what the channel's count reads while the caller has it to itself
};

/// Ends the job because two groups have the channel at once, or because its last one left it inside a round.
[[noreturn]] HEDDLE_DEVICE void fail_channel(Team team, uint32_t opens) {
  fail(opens % 2 != 0 ? abi::Fault::channel_abandoned : abi::Fault::channel_in_use, team.last_call(),
       team.handle(), static_cast<uint64_t>(team.channel()));
}

using abi::kSlotsEach;

/// Writes the head of a report and calls `add_details(words)`, if this thread is the slot's first in this
/// tick.
template <class AddDetails>
HEDDLE_DEVICE void publish_wait(uint32_t since, uint32_t now, abi::WaitHead head, uint32_t slot_index,
                                AddDetails add_details) {
  // A thread that was held up since it read the clock stays out.
  constexpr uint32_t kLongestDelay = 1024;
  uint32_t* written = &state().live->wait_ticks[slot_index];
  const uint32_t last = instr::load_relaxed(written);
  if (last - now < kLongestDelay ||
      instr::atomic<instr::Atomic::compare_exchange>(written, now, last) != last)
    return;
  abi::WaitSlot& slot = state().reports->waits[slot_index];
  instr::store_relaxed(&slot.since, flagged(since, now));
  instr::store_relaxed(&slot.head, flagged(instr::bit_cast<uint32_t>(head), now));
  add_details(slot.detail);
}

template <abi::Awaited kAwaited>
HEDDLE_DEVICE void report_wait(uint32_t since, uint32_t now, WaitFor<kAwaited> site) {
  constexpr bool kCollective = kAwaited == abi::Awaited::member || kAwaited == abi::Awaited::blocks;
  // Opaque, or the compiler works out this path's addresses ahead of the wait and holds them in registers.
  const uint32_t handle = instr::opaque(kCollective ? site.team.handle() : 0);
  const uint32_t channel = kCollective ? instr::opaque(site.team.channel()) : 0;
  const uint32_t slot = kAwaited == abi::Awaited::member   ? (handle * 7 + channel) % kSlotsEach
                        : kAwaited == abi::Awaited::blocks ? 2 * kSlotsEach
                                                           : kSlotsEach + handle;
  const Team team(static_cast<int>(handle), static_cast<int>(channel));
  // The count may still lack this group's own claim, if the thread that makes it has been held up.
  if (kAwaited == abi::Awaited::member && kChecks &&
      ((site.opens - instr::load_relaxed(&team.channel_state().opens)) & ~abi::kOneOpen) != 0)
    end_in<fail_channel>(team, site.opens);
  publish_wait(since, now, {handle, static_cast<uint32_t>(kAwaited), kCollective ? team.channel() : site.pe},
               slot, [&](uint64_t* details) {
                 if constexpr (kAwaited == abi::Awaited::member) {
                   const auto* call = reinterpret_cast<const uint32_t*>(&team.last_call());
                   HEDDLE_NO_UNROLL
                   for (uint32_t i = 0; i < sizeof(abi::Call) / 4; ++i)
                     instr::store_relaxed(details + i, flagged(instr::load_relaxed(call + i), now));
                 }
               });
}

HEDDLE_DEVICE void report_wait(uint32_t since, uint32_t now, const abi::ValueWait& site) {
  const uint32_t slot = kSlotsEach + instr::opaque(static_cast<uint32_t>(site.address)) / 8 % kSlotsEach;
  publish_wait(since, now, {0, static_cast<uint32_t>(abi::Awaited::value), -1}, slot, [&](uint64_t* details) {
    const uint64_t fields[] = {site.address, site.seen, site.wanted,
                               static_cast<uint64_t>(site.type) | uint64_t{site.compare} << 8};
    static_assert(sizeof fields == sizeof site);
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < sizeof fields / 4; ++i)
      instr::store_relaxed(details + i, flagged(static_cast<uint32_t>(fields[i / 2] >> i % 2 * 32), now));
  });
}

/// One function for any of those, so that it has an address.
template <class Site>
HEDDLE_DEVICE void report_site(uint32_t since, uint32_t now, Site site) {
  report_wait(since, now, site);
}

/// What a wait does now and then. Gives the tick in which it began, which is 0 the first time.
template <class Describe>
HEDDLE_DEVICE uint32_t tend_wait(uint32_t since, Describe describe) {
  const uint32_t now = clock_ticks();
  if (since == 0) since = now;
  if (now - since >= abi::kQuietWaitMs) {
    exit_on_request();
    inline_late<report_site<decltype(describe())>>(since, now, describe());
  }
  return since;
}

/// `tend(since)` calls `tend_wait`.
template <class Ready, class Tend>
HEDDLE_DEVICE void poll_until(Ready ready, Tend tend) {
  uint32_t since = 0;
  HEDDLE_NO_UNROLL
  while (!ready()) {
    if (HEDDLE_UNLIKELY(instr::check_is_due())) since = tend(since);
    instr::pause();
  }
}

template <abi::Awaited kAwaited>
HEDDLE_DEVICE void trace_wait(uint64_t start, WaitFor<kAwaited> site) {
  trace_wait(start, kAwaited, site.pe, 0);
}
HEDDLE_DEVICE void trace_wait(uint64_t start, const abi::ValueWait& site) {
  trace_wait(start, abi::Awaited::value, -1, site.address - number_of(state().heap));
}

/// Polls `ready()` until it holds; acquires nothing. A wait that lasts keeps telling the host what it is for,
/// which `describe()` gives as a WaitFor or an abi::ValueWait, and ends the kernel when the host asks.
template <class Ready, class Describe>
HEDDLE_DEVICE void wait_until(Ready ready, Describe describe) {
  // A wait for members shows in the event of its collective.
  constexpr bool kTraced =
      kTracesKernels && !meta::is_same_v<decltype(describe()), WaitFor<abi::Awaited::member>>;
  [[maybe_unused]] const uint64_t start = kTraced ? instr::nanoseconds() : 0;
  poll_until(ready, [&](uint32_t since) { return tend_wait(since, describe); });
  if constexpr (kTraced) trace_wait(start, describe());
}

}  // namespace heddle::detail
