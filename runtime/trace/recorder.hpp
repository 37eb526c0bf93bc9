// Gathers this PE's events until they are sent. For any thread.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/trace/event.hpp"

namespace heddle::runtime::trace {

class Recorder {
 public:
  explicit Recorder(uint64_t most_host_events) : room_(most_host_events) {}

  // The calls of the host nest on each thread. The three in the middle concern the innermost.
  /// `name` lives as long as the process.
  void enter_call(const char* name);
  [[nodiscard]] const char* current_call();
  void describe_call(const abi::TraceEvent& call, bool has_route);
  /// The call waits for these PEs over the control plane. Every member reports each such meeting.
  void note_meeting(std::span<const int> members);
  void leave_call();
  /// Ends the calls that are still open. With `own_is_finished`, this thread's count as finished.
  void close_calls(bool own_is_finished);

  void add(std::vector<Event> events, uint64_t dropped);

  struct Batch {
    std::vector<Event> events;
    uint64_t dropped = 0;
  };
  Batch take();

 private:
  struct OpenCall {
    const char* name;
    Facts facts;
  };

  OpenCall* innermost();
  void keep(const OpenCall& call, bool finished);

  std::mutex mutex_;
  uint64_t room_;
  std::map<int, std::vector<OpenCall>> open_;  ///< by thread
  std::map<uint64_t, uint64_t> meetings_;      ///< how often each set of PEs has met
  Batch batch_;
};

}  // namespace heddle::runtime::trace
