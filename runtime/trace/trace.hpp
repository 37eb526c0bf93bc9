// HEDDLE_TRACE. A thread on each PE sends its events to PE 0 ten times a second, and PE 0 writes them at
// once. So even a job that is killed leaves all but its last moments.
#pragma once

#include <condition_variable>
#include <thread>

#include "bootstrap/control/host_collective.hpp"
#include "runtime/trace/job_clock.hpp"
#include "runtime/trace/recorder.hpp"
#include "runtime/trace/trace_file.hpp"

namespace heddle::runtime::diagnosis {
struct Snapshot;
}

namespace heddle::runtime::trace {

inline constexpr std::chrono::milliseconds kPeriod{100};

class Trace {
 public:
  /// Collective; throws SharedError. A later job of the same process adds to the file of the first.
  Trace(bootstrap::ControlPlane& control, const HostCollective& world, const std::string& path,
        uint64_t most_events);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  [[nodiscard]] Recorder& recorder() { return recorder_; }
  /// `collect` adds the last events of the GPU, in bounded time. It runs once, unless it is taken back first.
  void on_last_events(std::function<void()> collect);

  /// Collective, for finalize. Returns when the trace is written.
  void finish();
  /// For a PE that exits without finalize, which the others may not.
  void finish_alone();
  /// For a job that is being ended; never blocks. True once the trace is written.
  bool finish_ending(const diagnosis::Snapshot& mine);

 private:
  struct Letter {
    int from;
    std::string bytes;
  };

  void listen();
  void ask_time();
  /// PE 0 waits so long for the others' last events.
  void begin_finishing(std::chrono::milliseconds patience);
  void await_written(std::chrono::milliseconds limit);
  void serve();
  void send_events(bool last);
  /// On PE 0.
  void write_letters(bool gives_up);
  void report() const;

  bootstrap::ControlPlane& control_;
  Recorder recorder_;
  std::mutex collect_mutex_;
  std::function<void()> collect_;

  std::mutex mutex_;  ///< guards the next six
  std::condition_variable changed_;
  JobClock clock_;
  int round_trips_ = 0;
  std::vector<Letter> letters_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;  ///< set once the trace is to be finished
  bool is_written_ = false;
  bool is_abandoned_ = false;

  bool has_added_waits_ = false;  ///< for the monitor thread

  // On PE 0, for the thread.
  TraceFile* file_ = nullptr;
  Timeline timeline_;
  std::vector<int> unheard_;  ///< PEs whose last events have not come

  std::thread thread_;
};

}  // namespace heddle::runtime::trace
