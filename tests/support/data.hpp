// Test data in which every element tells its PE, its index and the round that wrote it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace heddle::test {

/// A bijection in which every bit of the result depends on every bit of `x`.
__host__ __device__ constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 31)) * 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 29)) * 0xd6e8feb86659fd93ULL;
  return x ^ (x >> 32);
}

/// 64 bits that differ for each (pe, index, round), and of which any few differ by chance.
__host__ __device__ constexpr uint64_t noise(int pe, uint64_t index, uint64_t round = 0) {
  return mix(mix(round * 2048 + static_cast<uint64_t>(pe) + 1) + index);
}

/// An integer from 0 to 100, which every element type from bf16 up holds exactly.
template <class T>
__host__ __device__ T value(int pe, uint64_t index, uint64_t round = 0) {
  return static_cast<T>(static_cast<float>(noise(pe, index, round) % 101));
}

template <class T>
std::vector<T> values(int pe, size_t count, uint64_t round = 0) {
  std::vector<T> result(count);
  for (size_t i = 0; i < count; ++i) result[i] = value<T>(pe, i, round);
  return result;
}

/// A seeded sequence that is the same on every PE, compiler and standard library, and in kernels.
class Random {
 public:
  __host__ __device__ explicit constexpr Random(uint64_t seed) : state_(mix(seed + 1)) {}
  __host__ __device__ constexpr uint64_t next() { return mix(++state_); }
  __host__ __device__ constexpr uint64_t below(uint64_t bound) { return next() % bound; }
  __host__ __device__ constexpr bool one_in(uint64_t odds) { return below(odds) == 0; }
  template <class Range>
  auto pick(const Range& choices) {
    return choices[below(std::size(choices))];
  }

 private:
  uint64_t state_;
};

}  // namespace heddle::test
