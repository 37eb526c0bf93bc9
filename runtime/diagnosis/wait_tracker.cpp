#include "runtime/diagnosis/wait_tracker.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <optional>

namespace heddle::runtime::diagnosis {
namespace {

uint64_t load(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }
uint32_t tick_of(uint64_t word) { return static_cast<uint32_t>(word >> 32); }

/// Fills `payload` from the low halves of `words`. False if they were not all written in `tick`.
template <class Payload>
bool unpack(const uint64_t* words, uint32_t tick, Payload& payload) {
  std::array<uint32_t, sizeof(Payload) / 4> halves{};
  for (uint32_t& half : halves) {
    const uint64_t word = load(*words++);
    if (tick_of(word) != tick) return false;
    half = static_cast<uint32_t>(word);
  }
  payload = std::bit_cast<Payload>(halves);
  return true;
}

/// The least time between two readings of the kernels' clock, which shows only odd ticks.
uint32_t least_milliseconds(uint32_t ticks) {
  constexpr uint32_t kStep = 2;
  return static_cast<uint32_t>((uint64_t{std::max(ticks, kStep) - kStep} << abi::kTickShift) / 1'000'000);
}

/// Nothing if the slot is being rewritten; the next look will find it whole.
std::optional<WaitReport> read_slot(const abi::WaitSlot& slot, uint32_t tick) {
  uint32_t since = 0;
  abi::WaitHead head{};
  if (!unpack(&slot.since, tick, since) || !unpack(&slot.head, tick, head)) return std::nullopt;
  WaitReport report{};
  report.awaited = static_cast<abi::Awaited>(head.awaited);
  const bool of_team = report.awaited == abi::Awaited::member || report.awaited == abi::Awaited::blocks;
  report.team = static_cast<int16_t>(of_team ? static_cast<int>(head.team) : -1);
  report.channel = static_cast<int16_t>(of_team ? head.place : 0);
  report.rank = static_cast<int16_t>(of_team ? -1 : head.place);
  report.waited_ms = least_milliseconds(tick - since);
  if (report.awaited == abi::Awaited::member && !unpack(slot.detail, tick, report.call)) return std::nullopt;
  if (report.awaited == abi::Awaited::value && !unpack(slot.detail, tick, report.value)) return std::nullopt;
  return report;
}

/// A channel is in one call at a time, so a later wait there replaces an earlier one.
bool same_site(const WaitReport& a, const WaitReport& b) {
  return a.awaited == b.awaited && a.team == b.team && a.channel == b.channel && a.rank == b.rank &&
         (a.team >= 0 || a.value.address == b.value.address);
}

}  // namespace

void WaitTracker::read(const abi::Reports& reports, Clock::time_point now) {
  for (size_t slot = 0; slot < ticks_.size(); ++slot) {
    const uint32_t tick = tick_of(load(reports.waits[slot].since));
    if (tick == ticks_[slot]) continue;
    const std::optional<WaitReport> report = read_slot(reports.waits[slot], tick);
    if (!report) continue;
    ticks_[slot] = tick;
    note(*report, now);
  }
  std::erase_if(sightings_, [&](const Sighting& sighting) { return now - sighting.at > kSilence; });
}

void WaitTracker::read(abi::Ring& ring, Clock::time_point now) {
  if (std::atomic_ref(ring.is_awaited).exchange(0, std::memory_order_relaxed) == 0) return;
  const abi::Position retired = std::atomic_ref(ring.retired).load(std::memory_order_relaxed);
  if (!stall_ || stall_->retired != retired || now - stall_->last_awaited > kSilence)
    stall_ = {retired, now, now};
  stall_->last_awaited = now;
  const auto waited =
      static_cast<uint32_t>(std::chrono::floor<std::chrono::milliseconds>(now - stall_->since).count());
  const auto pe = static_cast<int16_t>(std::atomic_ref(ring.awaited_pe).load(std::memory_order_relaxed));
  if (waited >= abi::kQuietWaitMs) note({abi::Awaited::network, -1, 0, pe, waited, {}, {}}, now);
}

void WaitTracker::note(const WaitReport& report, Clock::time_point now) {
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

std::vector<WaitReport> WaitTracker::live() const {
  std::vector<WaitReport> reports;
  reports.reserve(sightings_.size());
  for (const Sighting& sighting : sightings_) reports.push_back(sighting.report);
  return reports;
}

}  // namespace heddle::runtime::diagnosis
