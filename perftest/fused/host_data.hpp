// What the trials of the fused operations share: data that every PE can work out, and arrays on the device.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cmath>
#include <vector>

#include "perftest/cuda_objects.hpp"

namespace heddle::perftest {

inline uint64_t drawn(uint64_t salt, uint64_t a, uint64_t b) {
  uint64_t bits = (salt * 0x9e3779b97f4a7c15ULL + a) * 0xbf58476d1ce4e5b9ULL + b;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 31) * 0x94d049bb133111ebULL;
  return bits >> 32;
}

/// Between -1 and 1 and of several magnitudes, so that the order of a sum shows in its bits.
inline float drawn_value(uint64_t salt, uint64_t a, uint64_t b) {
  const uint64_t bits = drawn(salt, a, b);
  return (static_cast<float>(bits % 4096) / 2048 - 1) / static_cast<float>(1U << bits / 4096 % 4 * 5);
}

/// Whether an e4m3 times its scale is as near to `wanted` as that format allows.
inline bool is_nearest_fp8(__nv_fp8_e4m3 quantized, float scale, double wanted) {
  constexpr double kHalfStep = 1.001 / 16;
  constexpr double kHalfSubnormal = 1.001 / 1024;
  return std::fabs(static_cast<double>(static_cast<float>(quantized)) * scale - wanted) <=
         std::fmax(std::fabs(wanted) * kHalfStep, scale * kHalfSubnormal);
}
inline bool is_scale_for(float scale, double largest) {
  return std::fabs(scale * 448.0 - largest) <= largest * 1e-5 + 1e-25;
}

/// Full of ones at first, which is NaN in every float, and with a guard of them on either side.
template <class T>
class GuardedArray {
 public:
  /// `offset` elements shift it off its alignment.
  explicit GuardedArray(size_t count, size_t offset = 0)
      : front_(kGuard + offset * sizeof(T)), count_(count), memory_(make_device_array<char>(bytes())) {
    check(cudaMemset(memory_.get(), 0xff, bytes()), "filling an array");
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.get() + front_); }
  void write(const std::vector<T>& values) const {
    check(cudaMemcpy(data(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice), "uploading");
  }
  [[nodiscard]] std::vector<T> read(size_t count) const { return download(data(), count); }
  /// Whether the guards and the elements from `used` on are as they were.
  [[nodiscard]] bool is_untouched_from(size_t used) const {
    const size_t rest = (count_ - used) * sizeof(T) + kGuard;
    return download(memory_.get(), front_) == std::vector<char>(front_, '\xff') &&
           download(memory_.get() + bytes() - rest, rest) == std::vector<char>(rest, '\xff');
  }

 private:
  static constexpr size_t kGuard = 256;

  [[nodiscard]] size_t bytes() const { return front_ + count_ * sizeof(T) + kGuard; }
  template <class Element>
  static std::vector<Element> download(const Element* from, size_t count) {
    std::vector<Element> values(count);
    check(
        cudaMemcpy(static_cast<void*>(values.data()), from, count * sizeof(Element), cudaMemcpyDeviceToHost),
        "downloading");
    return values;
  }

  size_t front_;
  size_t count_;
  DeviceArray<char> memory_;
};

}  // namespace heddle::perftest
