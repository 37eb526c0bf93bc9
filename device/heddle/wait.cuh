// The one function through which every device wait goes.
#pragma once

#include <heddle/team.cuh>

namespace heddle::detail {

/// What a wait is for; see abi::WaitReport. With a team, the call comes from the channel's record.
struct WaitSite {
  abi::Awaited awaited;
  uint8_t compare = 0;
  int16_t rank = -1;
  int16_t team = -1;
  int16_t channel = 0;
  const void* address = nullptr;
  uint64_t seen = 0;
  uint64_t wanted = 0;
  abi::Kind kind = abi::Kind::wait;  ///< of a call without a team
  abi::Type type = abi::Type::bytes;
};

HEDDLE_DEVICE void publish_wait(const WaitSite& site, uint32_t waited_ms) {
  const auto key = site.team >= 0 ? static_cast<uint32_t>(site.team * 7 + site.channel)
                                  : static_cast<uint32_t>(reinterpret_cast<uintptr_t>(site.address) / 8);
  // Collectives and other waits have half the slots each, so that neither hides the other.
  const uint32_t slot = key % (abi::kWaitSlots / 2) + (site.team >= 0 ? 0 : abi::kWaitSlots / 2);
  uint32_t* lock = &state().live->wait_locks[slot];
  if (instr::load_relaxed(lock) != 0 || instr::atomic<instr::Atomic::exchange>(lock, 1U) != 0) return;
  instr::fence_acquire();  // the last holder's `sequence`

  abi::WaitReport& report = state().reports->waits[slot];
  const uint32_t sequence = instr::load_relaxed(&report.sequence);
  instr::store_relaxed(&report.sequence, sequence + 1);
  instr::fence_release();  // odd before any field changes
  report.waited_ms = waited_ms;
  report.awaited = site.awaited;
  report.compare = site.compare;
  report.channel = site.channel;
  report.team = site.team;
  report.rank = site.rank;
  report.address = reinterpret_cast<uintptr_t>(site.address);
  report.seen = site.seen;
  report.wanted = site.wanted;
  auto* call = reinterpret_cast<uint64_t*>(&report.call);
  HEDDLE_NO_UNROLL
  for (uint32_t i = 0; i < sizeof(abi::Call) / sizeof(uint64_t); ++i) {
    const auto* record = site.team < 0 ? nullptr : &Team(site.team, site.channel).channel_state().call;
    instr::store(call + i, record ? instr::load_relaxed(reinterpret_cast<const uint64_t*>(record) + i) : 0);
  }
  instr::sync_thread();
  if (site.team < 0) {
    report.call.kind = site.kind;
    report.call.type = site.type;
    report.call.pe = site.rank;
  }
  instr::fence_release();  // the fields before `sequence` is even again
  instr::store_relaxed(&report.sequence, sequence + 2);
  instr::fence_release();  // `sequence` before the next holder reads it
  instr::store_relaxed(lock, 0U);
}

/// The slow path: tells the host of a long wait, and ends the kernel when the host says so.
/// `since` is 0 on a wait's first visit; returns its value for the next.
HEDDLE_OUTLINE uint32_t still_waiting(uint32_t since, WaitSite site) {
  if (since == 0) return clock_ticks();
  const uint32_t waited_ms = milliseconds_since(since);
  if (waited_ms < abi::kQuietWaitMs) return since;
  if (instr::load_relaxed(&state().reports->abort) != 0) end_after_report(claim_failure());
  publish_wait(site, waited_ms);
  return since;
}

/// Polls `ready()` until it holds; acquires nothing. `describe()` gives the WaitSite and runs only in long
/// waits.
template <class Ready, class Describe>
HEDDLE_DEVICE void wait_until(Ready ready, Describe describe) {
  uint32_t since = 0;
  HEDDLE_NO_UNROLL
  for (uint32_t polls = 1; !ready(); ++polls) {
    if (HEDDLE_UNLIKELY(polls % instr::kPollsPerCheck == 0)) since = still_waiting(since, describe());
    instr::pause();
  }
}

}  // namespace heddle::detail
