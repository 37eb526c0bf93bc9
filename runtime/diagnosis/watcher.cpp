// 1. On every tick each PE reads its kernels' reports. A failure ends the job at once.
// 2. A PE whose wait has grown long raises an alarm with PE 0, or with the next PE if that one stays silent.
// 3. That PE surveys the job: it asks all PEs where they stand, and judges their answers. So one PE speaks.
#include "runtime/diagnosis/watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "base/log.hpp"
#include "bootstrap/control/control_plane.hpp"
#include "bootstrap/transport/wire.hpp"
#include "runtime/diagnosis/device_probe.hpp"
#include "runtime/diagnosis/disagreements.hpp"
#include "runtime/diagnosis/failures.hpp"
#include "runtime/diagnosis/stalls.hpp"
#include "runtime/diagnosis/wait_tracker.hpp"

namespace heddle::runtime::diagnosis {
namespace {

using namespace std::chrono_literals;
using bootstrap::bytes_of;
using bootstrap::Reader;
using std::chrono::milliseconds;

enum Tag : uint16_t { kAlarm = bootstrap::kDiagnosisTags, kHeard, kQuestion, kAnswer, kReported };

/// What a survey is for, from the least to the most urgent. Only a surveyor raises `drain`, to follow up.
enum class Alarm : uint8_t { none, compare, drain, report, timeout };

constexpr milliseconds kCompareAfter = 1s;
/// A late PE may arrive with the wrong call at any time, so alarms repeat.
constexpr milliseconds kAlarmPeriod = 1500ms;
constexpr milliseconds kSilentSurveyor = 2500ms;
constexpr milliseconds kProbeLimit = 500ms;
constexpr milliseconds kSurveyLimit = 1500ms;
constexpr milliseconds kIdleLimit = 200ms;
constexpr milliseconds kAbortLimit = 1s;
constexpr milliseconds kClosingLimit = 3s;

struct Question {
  uint32_t survey;
  Alarm alarm;
};

}  // namespace

class Watcher::Core {
 public:
  Core(bootstrap::ControlPlane& control, HostActivity& host, Limits limits)
      : control_(control), host_(host), limits_(limits) {
    control.on_message(kAlarm, [this](int from, std::string_view bytes) {
      control_.send(from, kHeard, "");
      survey(Reader(bytes).value<Alarm>());
    });
    control.on_message(kHeard, [this](int from, std::string_view) {
      surveyor_ = std::min(surveyor_, from);  // a PE that was passed over has woken up
      unanswered_since_.reset();
    });
    control.on_message(
        kQuestion, [this](int from, std::string_view bytes) { ask(from, Reader(bytes).value<Question>()); });
    control.on_message(kAnswer, [this](int from, std::string_view bytes) { collect(from, bytes); });
    control.on_message(kReported, [this](int, std::string_view) { reported_at_ = Clock::now(); });
    control.on_end([this](int status) { stop_kernels(status); });
    control.on_tick([this] { tick(); });
  }

  ~Core() {
    control_.on_tick({});
    control_.on_end({});
    for (const Tag tag : {kAlarm, kHeard, kQuestion, kAnswer, kReported}) control_.on_message(tag, {});
    detach();
  }

  void attach(const abi::State& state, abi::Reports& reports, CUctx_st* context) {
    const std::scoped_lock lock(mutex_);
    device_ = Device{state, &reports, context, {}, {}};
  }

  void detach() {
    std::unique_lock lock(mutex_);
    const LastCalls probe = device_ ? device_->probe : LastCalls{};
    device_.reset();
    lock.unlock();
    if (probe.valid()) probe.wait();
  }

  void set_closing_kernel(void (*launch)(CUstream_st*)) {
    const std::scoped_lock lock(mutex_);
    closing_kernel_ = launch;
  }

  void set_team(int handle, std::span<const int> members) {
    const std::scoped_lock lock(mutex_);
    if (device_) {
      device_->waits.read(*device_->reports, Clock::now());
      device_->waits.forget_team(handle);
    }
    teams_.erase(handle);
    if (!members.empty()) teams_[handle].assign(members.begin(), members.end());
  }

  Snapshot snapshot() {
    Snapshot mine;
    mine.host_wait = control_.waiting();
    mine.host_call = host_.last_call.load();
    mine.open_host_calls = host_.open_calls;
    mine.host_has_backlog = host_.has_backlog;
    mine.host_awaits = host_.awaited_team;
    const std::scoped_lock lock(mutex_);
    if (!device_) return mine;
    mine.heap = reinterpret_cast<uintptr_t>(device_->state.heap);
    for (const WaitReport& report : device_->waits.live()) {
      const auto team = teams_.find(report.team);
      mine.kernel_waits.push_back({report, team != teams_.end() ? team->second : std::vector<int>{}});
    }
    return mine;
  }

 private:
  struct Device {
    abi::State state;
    abi::Reports* reports;
    CUctx_st* context;
    WaitTracker waits;
    LastCalls probe;
  };
  struct Owed {
    int surveyor;
    uint32_t survey;
    Clock::time_point deadline;
  };
  struct Survey {
    Alarm alarm;
    Clock::time_point deadline;
    JobSnapshot answers;
  };

  void tick() {
    if (const std::optional<Verdict> failure = read_reports())
      control_.end_job(failure->exit_status, failure->message);
    raise_alarm(urgency(snapshot()));
    answer_when_probed();
    if (survey_ && Clock::now() >= survey_->deadline) judge();
  }

  std::optional<Verdict> read_reports() {
    const std::scoped_lock lock(mutex_);
    if (!device_) return std::nullopt;
    device_->waits.read(*device_->reports, Clock::now());
    if (device_->state.ring != nullptr) device_->waits.read(*device_->state.ring, Clock::now());
    abi::FailureReport& failure = device_->reports->failure;
    if (std::atomic_ref(failure.fault).load(std::memory_order_acquire) == abi::Fault::none)
      return std::nullopt;
    return explain_failure(failure, device_->state);
  }

  /// Whether a wait this long had begun when the last report was made, and so belongs to that stall.
  [[nodiscard]] bool already_reported(milliseconds waited) const {
    return reported_at_ && Clock::now() - waited - WaitTracker::kSilence < *reported_at_;
  }

  [[nodiscard]] Alarm urgency(const Snapshot& mine) const {
    const milliseconds waited = mine.longest_wait();
    if (limits_.timeout > 0ms && waited >= limits_.timeout) return Alarm::timeout;
    if (limits_.stall_report > 0ms && waited >= limits_.stall_report && !already_reported(waited))
      return Alarm::report;
    const bool suspect = std::ranges::any_of(mine.kernel_waits, [](const KernelWait& wait) {
      return wait.collective() && milliseconds{wait.report.waited_ms} >= kCompareAfter;
    });
    return suspect ? Alarm::compare : Alarm::none;
  }

  void raise_alarm(Alarm alarm) {
    const Clock::time_point now = Clock::now();
    if (unanswered_since_ && now - *unanswered_since_ > kSilentSurveyor && surveyor_ < control_.rank()) {
      ++surveyor_;
      unanswered_since_.reset();
      raised_ = Alarm::none;
    }
    if (alarm == Alarm::none || (alarm <= raised_ && now - raised_at_ < kAlarmPeriod)) return;
    raised_ = alarm;
    raised_at_ = now;
    if (!unanswered_since_) unanswered_since_ = now;
    control_.send(surveyor_, kAlarm, bytes_of(alarm));
  }

  void ask(int surveyor, Question question) {
    if (question.alarm == Alarm::compare) return answer(surveyor, question.survey, snapshot());
    const bool drain = question.alarm == Alarm::drain;
    if (drain && !control_.waiting()) return answer(surveyor, question.survey, snapshot());
    owed_.push_back({surveyor, question.survey, Clock::now() + kProbeLimit});
    const std::scoped_lock lock(mutex_);
    probe_drains_ = false;
    if (!device_ || teams_.empty() || (device_->probe.valid() && !is_ready(device_->probe))) return;
    device_->probe =
        read_last_calls(device_->context, device_->state.teams, teams_.rbegin()->first + 1, drain);
    probe_drains_ = drain;
  }

  static bool is_ready(const LastCalls& probe) { return probe.wait_for(0s) == std::future_status::ready; }

  void answer_when_probed() {
    if (owed_.empty()) return;
    Snapshot mine = snapshot();
    {
      const std::scoped_lock lock(mutex_);
      const bool probing = device_ && device_->probe.valid();
      const bool ready = probing && is_ready(device_->probe);
      if (probing && !ready && Clock::now() < owed_.front().deadline) return;
      mine.last_calls_known = ready && device_->probe.get();
      mine.gpu_drained = mine.last_calls_known && probe_drains_;
      if (mine.last_calls_known) mine.last_calls = *device_->probe.get();
    }
    for (const Owed& owed : std::exchange(owed_, {})) answer(owed.surveyor, owed.survey, mine);
  }

  void answer(int surveyor, uint32_t survey, const Snapshot& mine) {
    control_.send(surveyor, kAnswer, bootstrap::Writer().value(survey).text(encode(mine)).take());
  }

  void survey(Alarm alarm) {
    const bool just_compared = alarm == Alarm::compare && Clock::now() - judged_at_ < kCompareAfter / 2;
    if (just_compared || (survey_ && alarm <= survey_->alarm)) return;
    survey_ = {alarm, Clock::now() + kSurveyLimit, JobSnapshot(static_cast<size_t>(control_.size()))};
    const Question question{++surveys_, alarm};
    for (const int pe : control_.world()) control_.send(pe, kQuestion, bytes_of(question));
  }

  void collect(int from, std::string_view bytes) {
    Reader reader(bytes);
    if (!survey_ || reader.value<uint32_t>() != surveys_) return;
    survey_->answers[static_cast<size_t>(from)] = decode_snapshot(reader.text());
    if (std::ranges::all_of(survey_->answers, [](const auto& answer) { return answer.has_value(); })) judge();
  }

  void judge() {
    const Survey done = *std::exchange(survey_, {});
    judged_at_ = Clock::now();
    if (const std::optional<std::string> message = find_disagreement(done.answers))
      control_.end_job(1, *message);
    if (done.alarm == Alarm::compare && host_may_block_kernel(done.answers)) survey(Alarm::drain);
    milliseconds longest = 0ms;
    for (const auto& answer : done.answers)
      longest = std::max(longest, answer ? answer->longest_wait() : 0ms);
    // The wait may have ended while the answers came in.
    if (done.alarm < Alarm::report || longest == 0ms) return;

    const std::string lasted = log::name_seconds(longest / 100 * 100);
    if (done.alarm == Alarm::timeout) {
      control_.end_job(1,
                       fmt::format("a wait has lasted {}, and HEDDLE_TIMEOUT ends the job:\n{}"
                                   "Make the missing call, or raise HEDDLE_TIMEOUT if the job is only slow.",
                                   lasted, describe_stall(done.answers)));
    }
    if (!already_reported(longest)) {
      log::error(fmt::format(
          "the job has stalled for {}:\n{}It keeps waiting. Set HEDDLE_TIMEOUT to end such a job, "
          "or raise HEDDLE_STALL_REPORT if it is only slow.",
          lasted, describe_stall(done.answers)));
    }
    reported_at_ = Clock::now();
    for (const int pe : control_.world()) control_.send(pe, kReported, "");
  }

  /// A process that exits under a running kernel faults every client of its MPS server, so end the kernels
  /// first.
  void stop_kernels(int exit_status) {
    host_.job_is_ending = true;
    const std::scoped_lock lock(mutex_);
    if (!device_) return;
    const GpuState gpu = await_kernels(device_->context, kIdleLimit);
    // An idle GPU stays so only if the program cannot launch again before the process exits.
    const bool stays_idle = gpu == GpuState::idle && (host_.program_stopped || control_.waiting());
    if (gpu == GpuState::failed || stays_idle || closing_kernel_ == nullptr) return;
    if (exit_status == 0) log::discard_stderr();  // CUDA would print the assertion, and nothing has failed
    const std::future<void> closed = run_aside(device_->context, closing_kernel_);
    if (closed.wait_for(kAbortLimit) == std::future_status::ready) return;
    std::atomic_ref(device_->reports->must_exit).store(1);
    closed.wait_for(kClosingLimit);
  }

  bootstrap::ControlPlane& control_;
  HostActivity& host_;
  const Limits limits_;

  std::mutex mutex_;  ///< guards the next three; the rest belongs to the monitor thread
  std::optional<Device> device_;
  std::map<int, std::vector<int>> teams_;
  void (*closing_kernel_)(CUstream_st*) = nullptr;

  int surveyor_ = 0;
  Alarm raised_ = Alarm::none;
  Clock::time_point raised_at_;
  std::optional<Clock::time_point> unanswered_since_;
  std::optional<Clock::time_point> reported_at_;
  std::vector<Owed> owed_;
  bool probe_drains_ = false;  ///< and was started for the latest question

  std::optional<Survey> survey_;
  uint32_t surveys_ = 0;
  Clock::time_point judged_at_;
};

Watcher::Watcher(bootstrap::ControlPlane& control, HostActivity& host, Limits limits)
    : core_(std::make_unique<Core>(control, host, limits)) {}
Watcher::~Watcher() = default;

void Watcher::attach(const abi::State& state, abi::Reports& reports, CUctx_st* context) {
  core_->attach(state, reports, context);
}
void Watcher::detach() { core_->detach(); }
void Watcher::set_closing_kernel(void (*launch)(CUstream_st*)) { core_->set_closing_kernel(launch); }
void Watcher::add_team(int handle, std::span<const int> members) { core_->set_team(handle, members); }
void Watcher::remove_team(int handle) { core_->set_team(handle, {}); }
Snapshot Watcher::snapshot() const { return core_->snapshot(); }

}  // namespace heddle::runtime::diagnosis
