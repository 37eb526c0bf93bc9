// Turns the GPU's time into this host's. The two clocks drift apart, so they are compared again and again.
#pragma once

#include <optional>

#include "runtime/cuda/gpu.hpp"
#include "runtime/trace/event.hpp"

namespace heddle::host {

class GpuClock {
 public:
  /// Waits for a first reading.
  GpuClock();

  /// Takes a few milliseconds at most, and changes nothing while kernels fill the GPU.
  void compare();
  [[nodiscard]] runtime::trace::Nanoseconds on_host(uint64_t gpu_time) const {
    return static_cast<runtime::trace::Nanoseconds>(gpu_time) + offset_;
  }

 private:
  /// Too large by the time that the reading took to be seen. Empty if it did not come within `limit`.
  std::optional<runtime::trace::Nanoseconds> measure_offset(runtime::trace::Nanoseconds limit);

  runtime::PinnedMemory reading_;
  runtime::Stream stream_;
  runtime::trace::Nanoseconds offset_ = 0;
  runtime::trace::Nanoseconds compared_at_ = 0;
};

}  // namespace heddle::host
