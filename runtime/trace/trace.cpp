#include "runtime/trace/trace.hpp"

#include <fmt/core.h>

#include <heddle/abi/types.hpp>
#include <utility>

#include "base/log.hpp"
#include "base/process.hpp"
#include "bootstrap/transport/wire.hpp"
#include "runtime/diagnosis/snapshot.hpp"

namespace heddle::runtime::trace {
namespace {

using namespace std::chrono_literals;
using bootstrap::Reader;
using bootstrap::Writer;

enum TraceTag : uint16_t { kEvents = bootstrap::kTraceTags, kWritten, kTimeAsked, kTimeTold };

constexpr int kFirstRoundTrips = 8;
constexpr size_t kEventsInLetter = 10'000;
/// A PE that stays silent this long as the job ends has died.
constexpr auto kEndingPatience = 1s;
/// All PEs have just met in finalize, so only a huge trace takes this long.
constexpr std::chrono::milliseconds kFinalizePatience = 60s;

/// Never destroyed, since it is written during exit.
TraceFile& file_of_process(const std::string& path) {
  static TraceFile* file = nullptr;
  if (file == nullptr || file->path() != path) delete std::exchange(file, new TraceFile(path));
  return *file;
}

/// A wait that a kernel is still in. The watcher knows of it even if the kernel is not traced.
Event unfinished_wait(const diagnosis::KernelWait& wait) {
  const diagnosis::WaitReport& report = wait.report;
  Event event{{.end = now(), .place = Place::kernel_wait, .finished = false}};
  event.start = event.end - Nanoseconds{report.waited_ms} * 1'000'000;
  event.call.awaited = report.awaited;
  event.call.pe = report.rank;
  if (report.awaited != abi::Awaited::member) return event;
  event.place = Place::kernel;
  event.has_route = true;
  abi::describe(event.call, report.call);
  event.call.bytes = report.call.count * abi::row_of(report.call.type).bytes;
  event.call.team = report.team;
  event.call.channel = report.channel;
  event.call.members = static_cast<int16_t>(wait.members.size());
  return event;
}

}  // namespace

Trace::Trace(bootstrap::ControlPlane& control, const HostCollective& world, const std::string& path,
             uint64_t most_events)
    : control_(control), recorder_(most_events), timeline_(control.rank() == 0 ? control.size() : 0) {
  world.together([&] {
    if (control.rank() != 0) return;
    file_ = &file_of_process(path);
    unheard_.assign(control.world().begin(), control.world().end());
    for (const int pe : unheard_) file_->name_pe(pe, control.host_name(pe));
  });
  listen();
  world.barrier();
  for (int trip = 1; trip <= kFirstRoundTrips; ++trip) {
    ask_time();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return round_trips_ >= trip; });
  }
  control.on_collective([this](bootstrap::Members members) { recorder_.note_meeting(members); });
  thread_ = start_service_thread("heddle-trace", [this] { serve(); });
}

Trace::~Trace() {
  {
    const std::scoped_lock lock(mutex_);
    is_abandoned_ = true;
  }
  changed_.notify_all();
  thread_.join();
  control_.on_collective({});
  for (const TraceTag tag : {kEvents, kWritten, kTimeAsked, kTimeTold}) control_.on_message(tag, {});
}

void Trace::listen() {
  const auto change_on = [this](TraceTag tag, auto change) {
    control_.on_message(tag, [this, change](int from, std::string_view bytes) {
      const std::scoped_lock lock(mutex_);
      change(from, bytes);
      changed_.notify_all();
    });
  };
  change_on(kEvents, [this](int from, std::string_view bytes) {
    if (!is_written_) letters_.push_back({from, std::string(bytes)});
  });
  change_on(kWritten, [this](int, std::string_view) { is_written_ = true; });
  change_on(kTimeTold, [this](int, std::string_view bytes) {
    Reader reader(bytes);
    const auto asked = reader.value<Nanoseconds>();
    clock_.note_round_trip(asked, reader.value<Nanoseconds>(), now());
    ++round_trips_;
  });
  control_.on_message(kTimeAsked, [this](int from, std::string_view bytes) {
    control_.send(from, kTimeTold, Writer().value(Reader(bytes).value<Nanoseconds>()).value(now()).take());
  });
}

void Trace::ask_time() { control_.send(0, kTimeAsked, bootstrap::bytes_of(now())); }

void Trace::on_last_events(std::function<void()> collect) {
  const std::scoped_lock lock(collect_mutex_);
  collect_ = std::move(collect);
}

void Trace::begin_finishing(std::chrono::milliseconds patience) {
  const std::scoped_lock lock(mutex_);
  if (!deadline_) deadline_ = std::chrono::steady_clock::now() + patience;
  changed_.notify_all();
}

void Trace::await_written(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, limit, [&] { return is_written_; });
}

void Trace::finish() {
  recorder_.close_calls(true);
  begin_finishing(kFinalizePatience);
  await_written(2 * kFinalizePatience);
}

void Trace::finish_alone() {
  begin_finishing(kEndingPatience);
  await_written(2 * kEndingPatience);
}

bool Trace::finish_ending(const diagnosis::Snapshot& mine) {
  if (!std::exchange(has_added_waits_, true)) {
    std::vector<Event> waits;
    for (const diagnosis::KernelWait& wait : mine.kernel_waits) {
      // A stream call has an event of its own.
      if (wait.collective() && wait.report.call.scope == abi::Scope::stream) continue;
      Event& event = waits.emplace_back(unfinished_wait(wait));
      if (wait.report.awaited == abi::Awaited::value)
        event.call.bytes = wait.report.value.address - mine.heap;
    }
    recorder_.add(std::move(waits), 0);
    begin_finishing(kEndingPatience);
  }
  const std::scoped_lock lock(mutex_);
  return is_written_;
}

void Trace::send_events(bool last) {
  if (last) {
    const std::scoped_lock lock(collect_mutex_);
    if (collect_) std::exchange(collect_, {})();
    recorder_.close_calls(false);
  }
  std::unique_lock lock(mutex_);
  const JobClock clock = clock_;
  lock.unlock();
  if (!clock.is_shared()) ask_time();

  Recorder::Batch batch = recorder_.take();
  if (batch.events.empty() && batch.dropped == 0 && !last) return;
  std::span<const Event> rest = batch.events;
  do {
    const std::span<const Event> part = rest.first(std::min(rest.size(), kEventsInLetter));
    rest = rest.subspan(part.size());
    Writer letter;
    letter.value(last && rest.empty()).value(std::exchange(batch.dropped, 0)).value(part.size());
    for (const Event& event : part) {
      Facts facts = static_cast<const Facts&>(event);
      for (Nanoseconds* time : {&facts.start, &facts.arrival, &facts.end}) *time += clock.offset();
      letter.value(facts).text(event.name);
    }
    control_.send(0, kEvents, letter.take());
  } while (!rest.empty());
}

void Trace::write_letters(bool gives_up) {
  std::unique_lock lock(mutex_);
  const std::vector<Letter> letters = std::exchange(letters_, {});
  lock.unlock();
  const Nanoseconds received = now();
  for (const Letter& letter : letters) {
    Reader reader(letter.bytes);
    if (reader.value<bool>()) std::erase(unheard_, letter.from);
    file_->count_dropped(reader.value<uint64_t>());
    for (auto events = reader.value<size_t>(); events > 0; --events)
      timeline_.add(letter.from, {reader.value<Facts>(), std::string(reader.text())}, received);
  }
  timeline_.release(gives_up || unheard_.empty() ? INT64_MAX : received - Timeline::kPatience,
                    [&](int pe, const Event& event, Wait wait) { file_->add(pe, event, wait); });
  file_->flush();
}

void Trace::report() const {
  std::string text = fmt::format("the trace in {} has {} events.", file_->path(), file_->events());
  if (file_->dropped() != 0)
    text += fmt::format(" It dropped {} later ones; HEDDLE_TRACE_EVENTS makes room.", file_->dropped());
  if (!unheard_.empty()) text += fmt::format(" It lacks the last moments of {}.", log::name_pes(unheard_));
  log::error(text + "\n" + timeline_.blame());
}

void Trace::serve() {
  const bool writes = file_ != nullptr;
  bool has_sent_last = false;
  try {
    for (bool is_over = false; !is_over;) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kPeriod, [&] {
        return is_abandoned_ || is_written_ || (deadline_ && (!has_sent_last || !letters_.empty()));
      });
      if (is_abandoned_ || is_written_) return;
      const auto deadline = deadline_;
      lock.unlock();
      if (!has_sent_last) send_events(has_sent_last = deadline.has_value());
      if (!writes) continue;
      const bool gives_up = deadline && std::chrono::steady_clock::now() >= *deadline;
      write_letters(gives_up);
      is_over = gives_up || unheard_.empty();
    }
    report();
  } catch (const std::exception& error) {
    log::warning(fmt::format("the trace ends here: {}", error.what()));
    if (!writes) return;
  }
  for (const int pe : control_.world()) control_.send(pe, kWritten, "");
}

}  // namespace heddle::runtime::trace
