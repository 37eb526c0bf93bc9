#include "host/trace/gpu_clock.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "host/trace/stamp_kernels.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::host {

using runtime::trace::Nanoseconds;

GpuClock::GpuClock()
    : reading_(runtime::pin_memory(sizeof(uint64_t))), stream_(runtime::create_urgent_stream()) {
  auto* const reading = reinterpret_cast<uint64_t*>(runtime::as_pointer(reading_->start));
  launch_clock_reading(reading, *stream_);
  HEDDLE_CU(StreamSynchronize, *stream_);
  compared_at_ = runtime::trace::now();
  offset_ = compared_at_ - static_cast<Nanoseconds>(*reading);
  compare();
}

std::optional<Nanoseconds> GpuClock::measure_offset(Nanoseconds limit) {
  auto* const word = reinterpret_cast<uint64_t*>(runtime::as_pointer(reading_->start));
  const std::atomic_ref reading(*word);
  if (reading.exchange(0) == 0) return {};  // the last kernel has yet to run
  launch_clock_reading(word, *stream_);
  const Nanoseconds deadline = runtime::trace::now() + limit;
  while (reading == 0) {
    if (runtime::trace::now() > deadline) return {};
    std::this_thread::yield();
  }
  const auto gpu_time = static_cast<Nanoseconds>(reading.load());
  return runtime::trace::now() - gpu_time;
}

void GpuClock::compare() {
  constexpr int kReadings = 3;
  constexpr Nanoseconds kLongestReading = 1'000'000;
  // The clocks part by at most a nanosecond in so many. A reading beyond that was seen late.
  constexpr Nanoseconds kPerDrift = 10'000;
  for (int i = 0; i < kReadings; ++i) {
    const std::optional<Nanoseconds> offset = measure_offset(kLongestReading);
    if (!offset) return;
    const Nanoseconds now = runtime::trace::now();
    offset_ = std::min(*offset, offset_ + (now - compared_at_) / kPerDrift);
    compared_at_ = now;
  }
}

}  // namespace heddle::host
