// How a kernel fails: it writes a report to pinned memory, lets the host print it, and asserts.
#pragma once

#include <heddle/abi/reports.hpp>
#include <heddle/instructions/memory.cuh>
#include <heddle/instructions/thread.cuh>
#include <heddle/registration.cuh>

namespace heddle::detail {

/// A wrapping clock that is never 0.
HEDDLE_DEVICE uint32_t clock_ticks() {
  return static_cast<uint32_t>(instr::nanoseconds() >> abi::kTickShift) | 1U;
}
/// True for one thread of this PE; it alone may report and assert, so that CUDA prints one line.
HEDDLE_DEVICE bool claim_failure() {
  return instr::atomic<instr::Atomic::exchange>(&state().live->failure_claimed, 1U) == 0;
}

/// Ends the kernel once the host has spoken. Threads that lost the claim wait for the winner's assert, and
/// assert themselves only if it never comes because the winner belongs to another kernel.
[[noreturn]] HEDDLE_OUTLINE void end_after_report(bool claimed) {
  instr::leave_warp_to(claimed);
  const uint32_t since = clock_ticks();
  uint32_t limit = abi::kFailureGraceMs;
  for (uint32_t waited = 0; waited < limit; waited = clock_ticks() - since) {
    if (limit == abi::kFailureGraceMs && instr::load_relaxed(&state().reports->abort) != 0) {
      limit = claimed ? 0 : waited + abi::kQuietWaitMs;
    }
    instr::pause();
  }
  instr::end_kernel("Heddle ended this kernel; the reason is in its message on stderr");
}

[[noreturn]] HEDDLE_OUTLINE void end_on_request() { end_after_report(claim_failure()); }

[[noreturn]] HEDDLE_OUTLINE void fail_uninitialized() {
  // There is no job to hold the claim, and each thread that asserts prints the line.
  static uint32_t claim = 0;
  const bool claimed = instr::atomic<instr::Atomic::exchange>(&claim, 1U) == 0;
  instr::leave_warp_to(claimed);
  for (const uint32_t since = clock_ticks(); !claimed && clock_ticks() - since < abi::kFailureGraceMs;)
    instr::pause();
  instr::end_kernel(
      "Heddle was called in a kernel before nvshmem_init had finished or after nvshmem_finalize. "
      "Initialize, choose a GPU and allocate or call nvshmem_barrier_all first; "
      "a run-time-compiled module also needs nvshmemx_cumodule_init");
}

/// The start of every device call that does not go on to a check that an all-zero state would fail.
HEDDLE_DEVICE void require_initialized() {
  if (kChecks && HEDDLE_UNLIKELY(state().n_pes == 0)) fail_uninitialized();
}

/// Reports `fault` and ends the kernel. Inline, so that the report is written from the caller's registers.
[[noreturn]] HEDDLE_DEVICE void fail(abi::Fault fault, const abi::Call& call, int team, uint64_t value) {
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
  end_after_report(claimed);
}

/// `&&` without its branches.
template <class... Conditions>
HEDDLE_ANYWHERE bool all_of(Conditions... conditions) {
  return (static_cast<int>(conditions) & ...) != 0;
}

HEDDLE_ANYWHERE bool within(const void* region, uint64_t region_bytes, const void* address, uint64_t bytes) {
  const uint64_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(region);
  return all_of(offset <= region_bytes, bytes <= region_bytes - offset);
}

/// Whether `bytes` from `address` lie in this PE's heap.
HEDDLE_DEVICE bool in_heap(const void* address, uint64_t bytes) {
  return within(state().heap, state().live->heap_bytes, address, bytes);
}

/// `count * size`, held at a value that no heap reaches and that a team's size can still multiply.
HEDDLE_ANYWHERE uint64_t saturated_bytes(uint64_t count, uint64_t size) {
  constexpr uint64_t kBeyondAnyHeap = uint64_t{1} << 52;
  return count < kBeyondAnyHeap / size ? count * size : kBeyondAnyHeap;
}

}  // namespace heddle::detail
