// How a kernel that is built with HEDDLE_TRACE_KERNELS records its calls and waits. Others hold none of it.
#pragma once

#include <heddle/abi/trace.hpp>
#include <heddle/core/team.cuh>
#include <heddle/instructions/shuffle.cuh>

namespace heddle::detail {

inline constexpr uint64_t kNoTracePlace = ~uint64_t{0};

/// The answer takes a trip to L2, so a call asks early.
HEDDLE_DEVICE uint64_t take_trace_place(const abi::State& job) {
  return instr::add_on_device(&job.trace->taken, uint64_t{1});
}

HEDDLE_DEVICE void write_trace(const abi::State& job, uint64_t place, abi::TraceEvent event) {
  event.end = instr::nanoseconds();
  abi::TraceEvent* const events = job.trace->events;
  if (place < job.trace_events) events[place] = event;
}

/// One collective, as its group's first thread sees it. That thread polls in every algorithm.
template <bool kTraces = kTracesKernels>
class CallTrace {
 public:
  HEDDLE_DEVICE void note(uint32_t element_bytes) { element_bytes_ = element_bytes; }
  /// Once the call has sent, so that this passes while its messages travel.
  HEDDLE_DEVICE void begin(uint32_t thread) {
    if (thread != 0 || state().trace_events == 0) return;
    place_ = take_trace_place(state());
    start_ = instr::nanoseconds();
  }
  HEDDLE_DEVICE void end(uint32_t thread, const abi::Call& call, const Members& members) const {
    if (thread != 0 || state().trace_events == 0) return;
    abi::TraceEvent event{};
    abi::describe(event, call);
    event.start = start_;
    event.bytes = call.count * element_bytes_;
    event.team = static_cast<int16_t>(members.team().handle());
    event.channel = static_cast<int16_t>(members.team().channel());
    event.first_member = static_cast<int16_t>(members.pe(0));
    event.members = static_cast<int16_t>(members.size());
    write_trace(state(), place_, event);
  }

 private:
  uint64_t place_ = kNoTracePlace;
  uint64_t start_ = 0;
  uint32_t element_bytes_ = 0;
};
template <>
class CallTrace<false> {
 public:
  HEDDLE_DEVICE static void note(uint32_t /*element_bytes*/) {}
  HEDDLE_DEVICE static void begin(uint32_t /*thread*/) {}
  HEDDLE_DEVICE static void end(uint32_t /*thread*/, const abi::Call& /*call*/, const Members& /*members*/) {}
};

/// Records a wait that began at `start`, if it was long. Of lanes that waited together, one does.
HEDDLE_DEVICE void trace_wait(uint64_t start, abi::Awaited awaited, int pe, uint64_t heap_offset) {
  if (state().trace_events == 0 || instr::nanoseconds() - start < abi::kShortestTracedWaitNs) return;
  if (!instr::leads_its_lanes()) return;
  abi::TraceEvent event{};
  event.start = start;
  event.bytes = heap_offset;
  event.pe = pe;
  event.traced = abi::Traced::wait;
  event.awaited = awaited;
  write_trace(state(), take_trace_place(state()), event);
}

}  // namespace heddle::detail
