#include "runtime/trace/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace heddle::runtime::trace {
namespace {

int this_thread() {
  thread_local const int id = ::gettid();
  return id;
}

}  // namespace

void Recorder::enter_call(const char* name) {
  const std::scoped_lock lock(mutex_);
  open_[this_thread()].push_back({name, {.start = now(), .thread = this_thread()}});
}

Recorder::OpenCall* Recorder::innermost() {
  const auto calls = open_.find(this_thread());
  return calls == open_.end() ? nullptr : &calls->second.back();
}

const char* Recorder::current_call() {
  const std::scoped_lock lock(mutex_);
  const OpenCall* call = innermost();
  return call != nullptr ? call->name : "";
}

void Recorder::describe_call(const abi::TraceEvent& call, bool has_route) {
  const std::scoped_lock lock(mutex_);
  if (OpenCall* open = innermost()) {
    open->facts.call = call;
    open->facts.has_route = has_route;
  }
}

void Recorder::note_meeting(std::span<const int> members) {
  constexpr uint64_t kOnHost = uint64_t{1} << 63;  // which no channel's key has
  const uint64_t set =
      std::hash<std::string_view>{}({reinterpret_cast<const char*>(members.data()), members.size_bytes()});
  const std::scoped_lock lock(mutex_);
  const uint64_t earlier = meetings_[set]++;
  // A call's first meeting brings the PEs in step for the rest.
  if (OpenCall* call = innermost(); call != nullptr && call->facts.meeting.members == 0) {
    call->facts.meeting = {(set + earlier) | kOnHost, static_cast<int>(members.size())};
    call->facts.arrival = now();
  }
}

void Recorder::keep(const OpenCall& call, bool finished) {
  if (room_ == 0) {
    ++batch_.dropped;
    return;
  }
  --room_;
  Event& event = batch_.events.emplace_back(Event{call.facts, call.name});
  event.end = now();
  event.finished = finished;
}

void Recorder::leave_call() {
  const std::scoped_lock lock(mutex_);
  const auto calls = open_.find(this_thread());
  if (calls == open_.end()) return;
  keep(calls->second.back(), true);
  calls->second.pop_back();
  if (calls->second.empty()) open_.erase(calls);
}

void Recorder::close_calls(bool own_is_finished) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [thread, calls] : std::exchange(open_, {})) {
    room_ += calls.size();  // where a job ended is worth the most
    std::for_each(calls.rbegin(), calls.rend(), [&, own = thread == this_thread()](const OpenCall& call) {
      keep(call, own && own_is_finished);
    });
  }
}

void Recorder::add(std::vector<Event> events, uint64_t dropped) {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(events, std::back_inserter(batch_.events));
  batch_.dropped += dropped;
}

Recorder::Batch Recorder::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(batch_, {});
}

}  // namespace heddle::runtime::trace
