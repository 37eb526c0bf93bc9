// One call or wait of a PE, on its way to the trace.
#pragma once

#include <chrono>
#include <heddle/abi/trace.hpp>
#include <string>

namespace heddle::runtime::trace {

using Nanoseconds = int64_t;

inline Nanoseconds now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

enum class Place : uint8_t { host, stream, graph, kernel, kernel_wait };

/// The same on all members of one collective. Only a later team of the same handle has it again.
struct MeetingId {
  uint64_t key = 0;
  int members = 0;  ///< 0: the call is no collective
};

struct Facts {
  Nanoseconds start = 0;
  Nanoseconds arrival = 0;  ///< from when on it waited for the other members
  Nanoseconds end = 0;
  Place place = Place::host;
  bool finished = true;
  bool has_route = false;  ///< and, if it is a collective, an algorithm
  int thread = 0;
  MeetingId meeting{};
  abi::TraceEvent call{};  ///< but for its times
};

struct Event : Facts {
  std::string name{};  ///< of the host's function, if there is one
};

}  // namespace heddle::runtime::trace
