// How a kernel fails: it writes a report to pinned memory, lets the host print it, and ends.
#pragma once

#include <heddle/abi/reports.hpp>
#include <heddle/core/apart.cuh>
#include <heddle/core/registration.cuh>
#include <heddle/instructions/memory.cuh>
#include <heddle/instructions/thread.cuh>

namespace heddle::detail {

/// A wrapping clock that is never 0.
HEDDLE_DEVICE uint32_t clock_ticks() {
  return static_cast<uint32_t>(instr::nanoseconds() >> abi::kTickShift) | 1U;
}
/// True for one thread of this PE; it alone may report and assert, so that CUDA prints one line.
HEDDLE_DEVICE bool claim_failure() {
  return instr::atomic<instr::Atomic::exchange>(&state().live->failure_claimed, 1U) == 0;
}

/// Whether the host has said why the job ends, and it is this kernel's turn to end. One that may call no
/// function cannot assert. It waits for the host's closing kernel to do so, and exits only to make room.
HEDDLE_DEVICE bool must_end() {
  return instr::load_relaxed(&state().reports->abort) >= (instr::kMayCall ? abi::kAssert : abi::kExit);
}

/// Threads that lost the claim wait for the winner's assert, and assert themselves only if it never comes
/// because the winner belongs to another kernel.
[[noreturn]] HEDDLE_DEVICE void assert_once(bool claimed, const char* message, uint32_t patience_ms) {
  instr::leave_warp_to(claimed);
  for (const uint32_t since = clock_ticks(); !claimed && clock_ticks() - since < patience_ms;) instr::pause();
  instr::end_kernel(message);
}

[[noreturn]] HEDDLE_DEVICE void end_now([[maybe_unused]] bool claimed) {
  if constexpr (instr::kMayCall) {
    assert_once(claimed, "Heddle ended this kernel; the reason is in its message on stderr",
                abi::kQuietWaitMs);
  } else {
    instr::end_thread();
  }
}

[[noreturn]] HEDDLE_DEVICE void end_on_request() { end_now(instr::kMayCall && claim_failure()); }

[[noreturn]] HEDDLE_DEVICE void fail_uninitialized() {
  constexpr const char* kMessage =
      "Heddle was called in a kernel before nvshmem_init had finished or after nvshmem_finalize. "
      "Initialize, choose a GPU and allocate or call nvshmem_barrier_all first; "
      "a run-time-compiled module also needs nvshmemx_cumodule_init";
  if constexpr (!instr::kMayCall) instr::end_kernel(kMessage);
  static uint32_t claim = 0;  // there is no job to hold it
  assert_once(instr::atomic<instr::Atomic::exchange>(&claim, 1U) == 0, kMessage, abi::kFailureGraceMs);
}

/// The start of every device call that does not go on to a check that a zeroed state would fail.
HEDDLE_DEVICE void require_initialized() {
  if (kChecks && HEDDLE_UNLIKELY(state().n_pes == 0)) end_in<fail_uninitialized>();
}

[[noreturn]] HEDDLE_DEVICE void report_and_end(abi::Fault fault, abi::Call call, int team, uint64_t value) {
  require_initialized();
  const bool claimed = claim_failure();
  if (claimed) {
    abi::FailureReport& report = state().reports->failure;
    report.team = team;
    report.value = value;
    report.call = call;
    instr::fence_release();  // the host reads the fields once it sees `fault`
    instr::store_relaxed(&report.fault, fault);
  }
  for (const uint32_t since = clock_ticks(); !must_end() && clock_ticks() - since < abi::kFailureGraceMs;)
    instr::pause();
  end_now(claimed);
}

/// Reports `fault` and ends the kernel.
[[noreturn]] HEDDLE_DEVICE void fail(abi::Fault fault, const abi::Call& call, int team, uint64_t value) {
  end_in<report_and_end>(fault, call, team, value);
}

/// A call of which only the kind is known.
HEDDLE_ANYWHERE abi::Call call_of(abi::Kind kind, abi::Scope scope = abi::Scope::thread, int pe = 0) {
  abi::Call call{};
  call.kind = kind;
  call.scope = scope;
  call.pe = pe;
  return call;
}

/// `&&` and `||` without their branches, each of which would add to a small call's latency.
template <class... Conditions>
HEDDLE_ANYWHERE bool all_of(Conditions... conditions) {
  return (static_cast<int>(conditions) & ...) != 0;
}
template <class... Conditions>
HEDDLE_ANYWHERE bool any_of(Conditions... conditions) {
  return (static_cast<int>(conditions) | ...) != 0;
}

}  // namespace heddle::detail
