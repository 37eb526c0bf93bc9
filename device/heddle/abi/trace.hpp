// What kernels leave for HEDDLE_TRACE, in device memory that the host reads while they run.
#pragma once

#include <heddle/abi/reports.hpp>

namespace heddle::abi {

/// A shorter wait outside a collective is left out.
inline constexpr uint64_t kShortestTracedWaitNs = 20'000;

/// A stream call has one event before it and one after it.
enum class Traced : uint8_t { call, wait, stream_start, stream_end };

struct alignas(16) TraceEvent {
  uint64_t start;  ///< on the GPU's clock
  uint64_t end;    ///< 0 until the event has been written
  uint64_t bytes;  ///< of the message or a member's block; in a wait for a value, its offset in the heap
  uint32_t epoch;
  int32_t pe;  ///< the root, or the other PE; negative if there is none
  Kind kind;
  Scope scope;
  Type type;
  Operator op;
  Algorithm algorithm;
  Route route;
  uint8_t last_block;
  Traced traced;
  int16_t team;
  int16_t channel;
  int16_t first_member;  ///< a world PE, since teams without a common member may have the same handle
  int16_t members;       ///< 0 outside collectives
  Awaited awaited;
  bool captured;
  uint16_t name;  ///< this and the next: of a stream call, as the host has numbered them
  uint32_t serial;
};

/// What a collective's event takes from its call.
HEDDLE_ABI_FUNCTION void describe(TraceEvent& event, const Call& call) {
  event.epoch = call.epoch;
  event.pe = call.pe;
  event.kind = call.kind;
  event.scope = call.scope;
  event.type = call.type;
  event.op = call.op;
  event.algorithm = call.algorithm;
  event.route = call.route;
  event.last_block = call.last_block;
}

/// Never wraps, so a call may take its place when it begins and fill it much later.
struct TraceLog {
  uint64_t taken;        ///< goes on counting when there is no room left
  TraceEvent events[1];  ///< State::trace_events of them
};

}  // namespace heddle::abi
