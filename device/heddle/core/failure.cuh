// How a kernel fails: it writes a report to pinned memory and waits. The host prints the report, and ends all
// kernels with one of its own that asserts. An assert in a called function would cost each kernel that calls
// it up to twenty registers.
#pragma once

#include <heddle/abi/helpers.hpp>
#include <heddle/abi/reports.hpp>
#include <heddle/core/apart.cuh>
#include <heddle/instructions/memory.cuh>

namespace heddle::detail {

/// Whether the host's closing kernel has found no room on the GPU.
HEDDLE_DEVICE bool must_exit() { return instr::load_relaxed(&state().reports->must_exit) != 0; }
HEDDLE_DEVICE void exit_on_request() { instr::exit_if(must_exit()); }

[[noreturn]] HEDDLE_DEVICE void report_and_end(abi::Fault fault, abi::Call call, int team, uint64_t value) {
  if (instr::atomic<instr::Atomic::exchange>(&state().live->failure_claimed, 1U) == 0) {
    abi::FailureReport& report = state().reports->failure;
    report.team = team;
    report.value = value;
    report.call = call;
    instr::fence_release();  // the host reads the fields once it sees `fault`
    instr::store_relaxed(&report.fault, fault);
  }
  HEDDLE_NO_UNROLL
  for (;; instr::pause()) exit_on_request();
}

/// Reports `fault` and ends the kernel.
[[noreturn]] HEDDLE_DEVICE void fail(abi::Fault fault, const abi::Call& call, int team, uint64_t value) {
  end_in<report_and_end>(fault, call, team, value);
}

}  // namespace heddle::detail
