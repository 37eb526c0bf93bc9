#include "runtime/diagnosis/wait_tracker.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

namespace heddle::runtime::diagnosis {
namespace {

/// Many threads take turns at a slot, so it is being written much of the time.
constexpr auto kSlotPatience = std::chrono::microseconds(200);

std::optional<abi::WaitReport> read_slot(const abi::WaitReport& slot, uint32_t known_sequence) {
  const auto deadline = Clock::now() + kSlotPatience;
  do {
    const uint32_t sequence = __atomic_load_n(&slot.sequence, __ATOMIC_ACQUIRE);
    if (sequence == known_sequence) return std::nullopt;
    abi::WaitReport copy = slot;
    copy.sequence = sequence;
    std::atomic_thread_fence(std::memory_order_acquire);
    if (sequence % 2 == 0 && __atomic_load_n(&slot.sequence, __ATOMIC_RELAXED) == sequence) return copy;
  } while (Clock::now() < deadline);
  return std::nullopt;
}

/// A channel is in one call at a time, so a later wait there replaces an earlier one.
bool same_site(const abi::WaitReport& a, const abi::WaitReport& b) {
  return a.awaited == b.awaited && a.team == b.team && a.channel == b.channel &&
         (a.team >= 0 || a.address == b.address);
}

}  // namespace

void WaitTracker::read(const abi::Reports& reports, Clock::time_point now) {
  for (size_t slot = 0; slot < sequences_.size(); ++slot) {
    const std::optional<abi::WaitReport> report = read_slot(reports.waits[slot], sequences_[slot]);
    if (!report) continue;
    sequences_[slot] = report->sequence;
    note(*report, now);
  }
  std::erase_if(sightings_, [&](const Sighting& sighting) { return now - sighting.at > kSilence; });
}

void WaitTracker::note(const abi::WaitReport& report, Clock::time_point now) {
  const auto known =
      std::ranges::find_if(sightings_, [&](const Sighting& old) { return same_site(old.report, report); });
  if (known == sightings_.end()) {
    sightings_.push_back({report, now});
  } else {
    *known = {report, now};
  }
}

void WaitTracker::forget_team(int handle) {
  std::erase_if(sightings_, [&](const Sighting& sighting) { return sighting.report.team == handle; });
}

std::vector<abi::WaitReport> WaitTracker::live() const {
  std::vector<abi::WaitReport> reports;
  reports.reserve(sightings_.size());
  for (const Sighting& sighting : sightings_) reports.push_back(sighting.report);
  return reports;
}

}  // namespace heddle::runtime::diagnosis
