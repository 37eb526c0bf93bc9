#include "host/trace/gpu_log.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/process.hpp"
#include "host/trace/gpu_clock.hpp"
#include "host/trace/stamp_kernels.hpp"
#include "runtime/cuda/context_scope.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/resources.hpp"
#include "runtime/trace/trace.hpp"

namespace heddle::host {
namespace {

using runtime::trace::Event;
using runtime::trace::Nanoseconds;
using runtime::trace::Place;

struct CallNames {
  std::mutex mutex;
  std::vector<const char*> by_number;
};
/// Never destroyed, since the trace is finished during exit.
CallNames& call_names() {
  static CallNames& only = *new CallNames;
  return only;
}

const char* call_numbered(uint16_t number) {
  const std::scoped_lock lock(call_names().mutex);
  return number < call_names().by_number.size() ? call_names().by_number[number] : "";
}

runtime::trace::MeetingId meeting_of(const abi::TraceEvent& call) {
  const auto team = static_cast<uint64_t>(call.first_member) * abi::kMaxTeams + call.team;
  return {(team * abi::kChannels + call.channel) << 32 | call.epoch, call.members};
}

class GpuLog {
 public:
  GpuLog(const runtime::Session& session, runtime::trace::Trace& trace)
      : gpu_(session.resources().gpu),
        log_(session.state().trace),
        capacity_(session.state().trace_events),
        trace_(trace),
        copy_(runtime::pin_memory(kEventsAtOnce * sizeof(abi::TraceEvent))),
        stream_(runtime::create_urgent_stream()) {
    thread_ = start_service_thread("heddle-gpu-log", [this] { serve(); });
    trace.on_last_events([this] {
      // The driver may block behind a kernel that never ends.
      constexpr std::chrono::milliseconds kLongestRead{500};
      stop().wait_for(kLongestRead);
    });
  }
  ~GpuLog() {
    trace_.on_last_events({});
    stop();
    thread_.join();
  }
  GpuLog(const GpuLog&) = delete;
  GpuLog& operator=(const GpuLog&) = delete;

 private:
  static constexpr uint64_t kEventsAtOnce = 16384;

  /// Ready once the last events are handed on.
  std::shared_future<void> stop() {
    std::call_once(asked_to_stop_, [&] { stopping_.set_value(); });
    return has_stopped_;
  }

  void serve() {
    try {
      const runtime::ContextScope scope(gpu_.context());
      const std::future<void> stopping = stopping_.get_future();
      for (bool is_last = false; !is_last;) {
        is_last = stopping.wait_for(runtime::trace::kPeriod) == std::future_status::ready;
        gpu_.require_not_reset();
        read();
        if (!is_last) clock_.compare();
      }
    } catch (const Error& error) {  // a kernel has failed, which is reported where it matters
      log::info(std::string("the trace gets no more from the GPU: ") + error.what());
    }
    if (taken_ > capacity_) begun_.clear();  // their ends may have been dropped
    for (auto& [serial, event] : begun_) {
      event.end = std::max(event.start, runtime::trace::now());
      found_.push_back(std::move(event));
    }
    trace_.recorder().add(std::move(found_), 0);
    stopped_.set_value();
  }

  template <class T>
  const T* fetch(const T* from, uint64_t count) {
    HEDDLE_CU(MemcpyAsync, copy_->start, runtime::as_address(from), count * sizeof(T), *stream_);
    HEDDLE_CU(StreamSynchronize, *stream_);
    return reinterpret_cast<const T*>(runtime::as_pointer(copy_->start));
  }

  void read() {
    const uint64_t taken = *fetch(&log_->taken, 1);
    for (uint64_t place = taken_; place < std::min(taken, capacity_); ++place) unread_.push_back(place);
    std::vector<uint64_t> unwritten;
    for (auto first = unread_.begin(); first != unread_.end();) {
      const auto end = std::lower_bound(first, unread_.end(), *first + kEventsAtOnce);
      read_places({first, end}, unwritten);
      first = end;
    }
    unread_ = std::move(unwritten);
    trace_.recorder().add(std::exchange(found_, {}),
                          std::max(taken, capacity_) - std::max(taken_, capacity_));
    taken_ = taken;
  }

  /// A copy may catch an event half written. So the first tells which ones a second will find whole.
  void read_places(std::span<const uint64_t> places, std::vector<uint64_t>& unwritten) {
    const abi::TraceEvent* const from = log_->events;
    const auto fetch_all = [&] { return fetch(from + places.front(), places.back() - places.front() + 1); };
    std::vector<uint64_t> written;
    const abi::TraceEvent* events = fetch_all();
    for (const uint64_t place : places)
      (events[place - places.front()].end != 0 ? written : unwritten).push_back(place);
    if (!written.empty()) events = fetch_all();
    for (const uint64_t place : written) take(events[place - places.front()]);
  }

  void take(const abi::TraceEvent& call) {
    Event event{{.start = clock_.on_host(call.start), .end = clock_.on_host(call.end), .call = call}};
    if (call.traced == abi::Traced::call || call.traced == abi::Traced::wait) {
      event.place = call.traced == abi::Traced::call ? Place::kernel : Place::kernel_wait;
    } else {
      event.place = call.captured ? Place::graph : Place::stream;
      event.name = call_numbered(call.name);
      if (call.traced == abi::Traced::stream_start) {
        event.start = event.end;
        event.finished = false;
        begun_[call.serial] = std::move(event);
        return;
      }
      const auto begun = begun_.extract(call.serial);
      event.start = std::min(begun ? begun.mapped().start : event.end, event.end);
    }
    event.arrival = event.start;
    event.has_route = event.place != Place::kernel_wait && call.kind != abi::Kind::none;
    event.meeting = meeting_of(call);
    found_.push_back(std::move(event));
  }

  const runtime::Gpu& gpu_;
  const abi::TraceLog* log_;
  uint64_t capacity_;
  runtime::trace::Trace& trace_;
  runtime::PinnedMemory copy_;
  runtime::Stream stream_;
  GpuClock clock_;

  uint64_t taken_ = 0;
  std::vector<uint64_t> unread_;     ///< places, in rising order
  std::map<uint32_t, Event> begun_;  ///< stream calls, by their serial number
  std::vector<Event> found_;

  std::once_flag asked_to_stop_;
  std::promise<void> stopping_;
  std::promise<void> stopped_;
  std::shared_future<void> has_stopped_ = stopped_.get_future().share();
  std::thread thread_;
};

/// Not a smart pointer: a program may exit without finalize, while the thread runs.
GpuLog* gpu_log = nullptr;

}  // namespace

void start_reading_gpu_log(runtime::Session& session) {
  runtime::trace::Trace* const trace = session.resources().job.trace();
  if (trace == nullptr) return;
  load_stamp_kernels();
  gpu_log = new GpuLog(session, *trace);
}

void stop_reading_gpu_log() noexcept { delete std::exchange(gpu_log, nullptr); }

uint16_t number_for_trace(const char* call) {
  const std::scoped_lock lock(call_names().mutex);
  std::vector<const char*>& names = call_names().by_number;
  auto found = std::ranges::find(names, call);
  if (found == names.end()) found = names.insert(found, call);
  return static_cast<uint16_t>(found - names.begin());
}

}  // namespace heddle::host
