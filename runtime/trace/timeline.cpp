#include "runtime/trace/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <heddle/abi/collectives.hpp>

#include "runtime/diagnosis/calls.hpp"

namespace heddle::runtime::trace {
namespace {

std::string name_duration(Nanoseconds length) {
  const auto ns = static_cast<double>(length);
  if (ns >= 1e9) return fmt::format("{:.2f} s", ns / 1e9);
  return ns >= 1e6 ? fmt::format("{:.1f} ms", ns / 1e6) : fmt::format("{:.1f} us", ns / 1e3);
}

std::string name_with_team(const Event& event) {
  if (event.place == Place::host) return name_of(event);
  return fmt::format("{} on {}{}", name_of(event), diagnosis::name_team(event.call.team),
                     event.place == Place::kernel ? " in a kernel" : "");
}

}  // namespace

std::string name_of(const Event& event) {
  if (!event.name.empty()) return event.name;
  if (event.place == Place::kernel_wait) return "wait";
  return diagnosis::is_collective(event.call.kind) ? abi::row_of(event.call.kind).name : "a collective";
}

std::shared_ptr<Timeline::Meeting> Timeline::join(int pe, const Event& event) {
  std::vector<std::shared_ptr<Meeting>>& meetings = incomplete_[event.meeting.key];
  auto found = std::ranges::find_if(meetings, [&](const auto& one) { return !one->present[pe]; });
  if (found == meetings.end())
    found = meetings.insert(found, std::make_shared<Meeting>(Meeting{{}, event.meeting.members}));
  std::shared_ptr<Meeting> meeting = *found;
  meeting->present.set(pe);
  if (meeting->last_pe < 0 || event.arrival > meeting->last_arrival) {
    meeting->last_pe = pe;
    meeting->last_arrival = event.arrival;
  }
  if (--meeting->missing == 0) forget(event.meeting.key, meeting);
  return meeting;
}

void Timeline::forget(uint64_t key, const std::shared_ptr<Meeting>& meeting) {
  const auto meetings = incomplete_.find(key);
  if (meetings == incomplete_.end()) return;
  std::erase(meetings->second, meeting);
  if (meetings->second.empty()) incomplete_.erase(meetings);
}

void Timeline::add(int pe, Event event, Nanoseconds received) {
  std::shared_ptr<Meeting> meeting = event.meeting.members > 1 ? join(pe, event) : nullptr;
  held_[pe].push_back({std::move(event), received, std::move(meeting)});
}

Wait Timeline::settle(int pe, const Held& held) {
  const Event& event = held.event;
  if (!held.meeting) return {};
  if (held.meeting->missing != 0) {
    forget(event.meeting.key, held.meeting);
    return {};
  }
  const Wait wait{held.meeting->last_pe,
                  std::max<Nanoseconds>(std::min(held.meeting->last_arrival, event.end) - event.arrival, 0)};
  // The blocks of a grid wait side by side, and have an event each.
  const int events = event.place == Place::kernel ? event.call.last_block + 1 : 1;
  if (wait.pe != pe && wait.length > 0) waits_[wait.pe][name_with_team(event)] += wait.length / events;
  return wait;
}

void Timeline::release(Nanoseconds given_up, const std::function<void(int, const Event&, Wait)>& take) {
  for (int pe = 0; pe < std::ssize(held_); ++pe) {
    for (std::deque<Held>& queue = held_[pe]; !queue.empty(); queue.pop_front()) {
      const Held& first = queue.front();
      if (first.meeting && first.meeting->missing != 0 && first.received >= given_up) break;
      take(pe, first.event, settle(pe, first));
    }
  }
}

std::string Timeline::blame() const {
  constexpr size_t kMostNamed = 3;
  std::vector<std::pair<Nanoseconds, int>> totals;
  Nanoseconds all = 0;
  for (const auto& [pe, calls] : waits_) {
    Nanoseconds& total = totals.emplace_back(0, pe).first;
    for (const auto& [call, length] : calls) total += length;
    all += total;
  }
  if (all == 0) return "No PE is known to have waited for another.\n";
  std::ranges::sort(totals, std::greater{});
  totals.resize(std::min(totals.size(), kMostNamed));
  std::string lines;
  for (const auto& [total, pe] : totals) {
    const auto worst =
        std::ranges::max_element(waits_.at(pe), {}, [](const auto& call) { return call.second; });
    lines +=
        fmt::format("The others waited {} for PE {}, {:.0f}% of all waiting; {} of it in {}.\n",
                    name_duration(total), pe, 100.0 * static_cast<double>(total) / static_cast<double>(all),
                    name_duration(worst->second), worst->first);
  }
  return lines;
}

}  // namespace heddle::runtime::trace
