// Follows the slots in which kernels publish long waits, and tells live waits from stale ones.
#pragma once

#include <array>
#include <chrono>
#include <heddle/abi/network.hpp>
#include <heddle/abi/reports.hpp>
#include <optional>
#include <vector>

namespace heddle::runtime::diagnosis {

using Clock = std::chrono::steady_clock;

/// What an abi::WaitSlot says.
struct WaitReport {
  abi::Awaited awaited;
  int16_t team;  ///< negative outside collectives
  int16_t channel;
  int16_t rank;
  uint32_t waited_ms;    ///< at least
  abi::Call call;        ///< where members are awaited
  abi::ValueWait value;  ///< where a value is
};

class WaitTracker {
 public:
  /// A wait that has not been published again for this long has ended.
  static constexpr std::chrono::milliseconds kSilence{600};

  void read(const abi::Reports& reports, Clock::time_point now);
  /// Those who wait for the proxy only show that they do. Their wait counts from when the ring last advanced.
  void read(abi::Ring& ring, Clock::time_point now);
  /// The handle is about to name another team.
  void forget_team(int handle);
  [[nodiscard]] std::vector<WaitReport> live() const;

 private:
  struct Sighting {
    WaitReport report;
    Clock::time_point at;
  };

  struct RingStall {
    abi::Position retired;
    Clock::time_point since;
    Clock::time_point last_awaited;
  };

  void note(const WaitReport& report, Clock::time_point now);

  std::array<uint32_t, abi::kWaitSlots> ticks_{};  ///< of the last report read from each slot
  /// Several waits may take turns in one slot, so each is remembered for a while.
  std::vector<Sighting> sightings_;
  std::optional<RingStall> stall_;
};

}  // namespace heddle::runtime::diagnosis
