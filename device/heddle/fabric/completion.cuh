// How a group learns that its asynchronous operations are done: an mbarrier and its transaction count.
//
// An issuer books its transactions on the group's mbarrier, then issues. A phase can expect only so many, and
// an issuer cannot end a phase without its group. So what does not fit runs *alone*: on a second mbarrier,
// under a lock, to completion. Forms that need one operation to finish before the next use that too.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/core/wait.cuh>
#include <heddle/fabric/fences.cuh>

namespace heddle::fabric {

/// What the fabric said about the operations since the last flush. Data may have landed despite a failure,
/// so a reduction or counted write that is tried again may apply twice.
struct Report {
  bool failed;
  uint8_t code;  ///< opaque: `cudaFabricOpErrorStatusGet` decodes it
};

/// The shared memory of one Session. It needs no initial value, and is free again when the session ends.
struct alignas(16) Workspace {
  uint64_t operand[2];  ///< the 16 bytes that an operation running alone may send
  uint64_t barrier;
  uint64_t lone_barrier;
  uint32_t booked;  ///< transactions asked for in this phase
  uint32_t lone_lock;
  Report lone_reports[2];  ///< of this phase and the next, by parity
  uint8_t parity;
  uint8_t lone_parity;
};

}  // namespace heddle::fabric

namespace heddle::detail::engine {

HEDDLE_DEVICE void submit_fabric_operations() {
  if (fabric_present()) instr::fabric_submit();
}
/// Makes the calling thread's operations start. They need not move before.
HEDDLE_DEVICE void submit_operations() {
  instr::bulk_commit();
  submit_fabric_operations();
}

HEDDLE_DEVICE WaitFor<abi::Awaited::engine> engine_site() { return {}; }

HEDDLE_OUTLINE fabric::Report await_phase(uint64_t* barrier, uint32_t parity) {
  instr::Phase phase{};
  wait_until(
      [&] {
        phase = instr::mbarrier_try_wait(barrier, parity);
        return phase.done;
      },
      [] { return engine_site(); });
  return {phase.failed, phase.code};
}

/// Takes the lone mbarrier for one operation of `transactions`.
HEDDLE_OUTLINE void begin_alone(fabric::Workspace* space, uint32_t transactions) {
  wait_until([&] { return instr::shared_exchange(&space->lone_lock, 1) == 0; }, [] { return engine_site(); });
  instr::fence_block();  // the last holder's parity and report
  instr::mbarrier_expect(&space->lone_barrier, transactions);
}

/// Completes that operation and keeps its report for the next flush. Returns whether it succeeded.
HEDDLE_OUTLINE bool end_alone(fabric::Workspace* space) {
  submit_operations();
  instr::mbarrier_arrive(&space->lone_barrier);
  const fabric::Report report = await_phase(&space->lone_barrier, space->lone_parity);
  space->lone_parity ^= 1U;
  if (report.failed) space->lone_reports[space->parity] = report;
  instr::fence_block();  // those before the next holder reads them
  instr::shared_exchange(&space->lone_lock, 0);
  return !report.failed;
}

/// Books `transactions` in the group's phase, or returns false if it is full.
HEDDLE_DEVICE bool book(fabric::Workspace* space, uint32_t transactions) {
  if (HEDDLE_UNLIKELY(instr::shared_add(&space->booked, transactions) + transactions >
                      instr::kMaxTransactions)) {
    instr::shared_add(&space->booked, 0U - transactions);  // or a long run of refusals would wrap the count
    return false;
  }
  instr::mbarrier_expect(&space->barrier, transactions);
  return true;
}

// A tracker runs `issue(barrier)`, one operation of `transactions` by the calling thread.

/// For any number of operations.
struct Metered {
  fabric::Workspace* space;

  template <class Issue>
  HEDDLE_DEVICE void track(uint32_t transactions, Issue issue) const {
    const bool booked = book(space, transactions);
    if (!booked) begin_alone(space, transactions);
    issue(booked ? &space->barrier : &space->lone_barrier);
    if (!booked) end_alone(space);
  }
};

/// For a caller that knows that its phase cannot fill up.
struct Unmetered {
  fabric::Workspace* space;

  template <class Issue>
  HEDDLE_DEVICE void track(uint32_t transactions, Issue issue) const {
    instr::mbarrier_expect(&space->barrier, transactions);
    issue(&space->barrier);
  }
};

template <class Group>
HEDDLE_DEVICE void open_workspace(Group group, fabric::Workspace* space) {
  if (group.rank() == 0) {
    *space = {};
    instr::mbarrier_init(&space->barrier);
    instr::mbarrier_init(&space->lone_barrier);
    instr::fence_async_shared();  // the engines must find the mbarriers made
  }
  group.sync();
}

/// Ends the phase: gets have landed and sources are reusable. With `delivered`, writes have landed too.
template <class Group>
HEDDLE_DEVICE fabric::Report end_phase(Group group, fabric::Workspace* space, bool delivered) {
  const uint32_t parity = space->parity;
  submit_operations();
  if (delivered) {
    instr::bulk_wait();
  } else {
    instr::bulk_wait_reads();
  }
  group.sync();  // every issuer has booked and submitted, which must come before the phase can end
  if (group.rank() == 0) {
    space->booked = 0;
    space->parity = static_cast<uint8_t>(parity ^ 1U);
    space->lone_reports[parity ^ 1U].failed = false;
    instr::mbarrier_arrive(&space->barrier);
  }
  const fabric::Report report = await_phase(&space->barrier, parity);
  return report.failed ? report : space->lone_reports[parity];
}

/// After the last phase. On return the memory may serve anything else.
template <class Group>
HEDDLE_DEVICE void close_workspace(Group group, fabric::Workspace* space) {
  group.sync();  // nobody still waits on the mbarrier
  if (group.rank() == 0) {
    instr::mbarrier_invalidate(&space->barrier);
    instr::mbarrier_invalidate(&space->lone_barrier);
  }
  group.sync();
}

}  // namespace heddle::detail::engine
