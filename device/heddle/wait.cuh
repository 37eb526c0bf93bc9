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
  bool brief = false;  ///< only the fields up to `channel` matter; constant at each site
};

/// A wait on no variable of the user's: the bytes of an abi::WaitReport from `awaited` to `rank`.
struct alignas(8) WaitHead {
  abi::Awaited awaited;
  uint8_t compare;
  int16_t channel;
  int16_t team;
  int16_t rank;
};

/// Takes the wait's slot, unless another thread is writing it. Collectives and other waits have half the
/// slots each, so that neither hides the other.
HEDDLE_DEVICE abi::WaitReport* open_report(uint32_t key, bool collective) {
  const uint32_t slot = key % (abi::kWaitSlots / 2) + (collective ? 0 : abi::kWaitSlots / 2);
  uint32_t* lock = &state().live->wait_locks[slot];
  if (instr::load_relaxed(lock) != 0 || instr::atomic<instr::Atomic::exchange>(lock, 1U) != 0) return nullptr;
  instr::fence_acquire();  // the last holder's `sequence`
  abi::WaitReport* report = &state().reports->waits[slot];
  instr::store_relaxed(&report->sequence, instr::load_relaxed(&report->sequence) + 1);
  instr::fence_release();  // odd before any field changes
  return report;
}

HEDDLE_DEVICE void close_report(abi::WaitReport* report, uint32_t since) {
  report->waited_ms = milliseconds_since(since);
  instr::fence_release();  // the fields before `sequence` is even again
  instr::store_relaxed(&report->sequence, instr::load_relaxed(&report->sequence) + 1);
  instr::fence_release();  // `sequence` before the next holder reads it
  instr::store_relaxed(&state().live->wait_locks[report - state().reports->waits], 0U);
}

/// Whether a wait is long enough to report. Ends the kernel if the host has asked for that.
HEDDLE_DEVICE bool is_overdue(uint32_t since) {
  if (since == 0 || milliseconds_since(since) < abi::kQuietWaitMs) return false;
  if (instr::load_relaxed(&state().reports->abort) != 0) end_after_report(claim_failure());
  return true;
}

// The slow path. The brief form is a cold block of its caller, since a call that returns would add its
// registers to all that are live, and a barrier has only 32.
// `since` is 0 on a wait's first visit; the result is its value for the next.

HEDDLE_DEVICE uint32_t still_waiting(uint32_t since, WaitHead head) {
  if (!is_overdue(since)) return since != 0 ? since : clock_ticks();
  head.channel = static_cast<int16_t>(instr::opaque(static_cast<uint32_t>(head.channel)));
  const bool collective = head.awaited != abi::Awaited::network && head.awaited != abi::Awaited::engine;
  if (abi::WaitReport* report =
          open_report(static_cast<uint32_t>(head.team * 7 + head.channel), collective)) {
    instr::store(reinterpret_cast<WaitHead*>(&report->awaited), head);
    auto* to = reinterpret_cast<uint32_t*>(&report->call);
    if (collective) {
      const auto* from =
          reinterpret_cast<const uint32_t*>(&Team(head.team, head.channel).channel_state().call);
      HEDDLE_UNROLL
      for (uint32_t i = 0; i < sizeof(abi::Call) / 4; ++i)
        instr::store_relaxed(to + i, instr::load_relaxed(from + i));
    } else {
      instr::store_relaxed(to, static_cast<uint32_t>(abi::Kind::quiet));
    }
    close_report(report, since);
  }
  return since;
}

HEDDLE_OUTLINE uint32_t still_waiting(uint32_t since, WaitSite site) {
  if (!is_overdue(since)) return since != 0 ? since : clock_ticks();
  if (abi::WaitReport* report =
          open_report(static_cast<uint32_t>(reinterpret_cast<uintptr_t>(site.address) / 8), false)) {
    instr::store(reinterpret_cast<WaitHead*>(&report->awaited),
                 WaitHead{site.awaited, site.compare, 0, -1, site.rank});
    report->address = reinterpret_cast<uintptr_t>(site.address);
    report->seen = site.seen;
    report->wanted = site.wanted;
    report->call = {};
    report->call.kind = site.kind;
    report->call.type = site.type;
    report->call.pe = site.rank;
    close_report(report, since);
  }
  return since;
}

/// Polls `ready()` until it holds; acquires nothing. `describe()` gives the WaitSite and runs only in long
/// waits.
template <class Ready, class Describe>
HEDDLE_DEVICE void wait_until(Ready ready, Describe describe) {
  uint32_t since = 0;
  HEDDLE_NO_UNROLL
  for (uint32_t polls = 1; !ready(); ++polls) {
    if (HEDDLE_UNLIKELY(polls % instr::kPollsPerCheck == 0)) {
      const WaitSite site = describe();
      since = site.brief ? still_waiting(since, WaitHead{site.awaited, 0, site.channel, site.team, site.rank})
                         : still_waiting(since, site);
    }
    instr::pause();
  }
}

}  // namespace heddle::detail
