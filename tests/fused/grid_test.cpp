// GridChannel, between stream calls on the same channel.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <algorithm>
#include <span>

#include "tests/fused/kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

void expect_round(std::span<const GridResults> of_threads, unsigned block_threads, int round) {
  uint64_t sum = 0;
  uint64_t largest = 0;
  double floats = 0;
  for (int pe = 0; pe < nvshmem_n_pes(); ++pe) {
    for (size_t thread = 0; thread < of_threads.size(); ++thread) {
      const uint64_t value = noise(pe, thread, round);
      sum += value;
      floats += static_cast<double>(value % 256) / 7;
      if (thread % block_threads == 0) largest = std::max(largest, value);
    }
  }
  EXPECT_NEAR(of_threads[0].sum_of_floats, floats, floats * 1e-5);
  for (const GridResults& result : of_threads) {
    ASSERT_EQ(result.sum_of_threads, sum);
    ASSERT_EQ(result.max_of_blocks, largest);
    ASSERT_EQ(result.sum_of_floats, of_threads[0].sum_of_floats);
  }
}

TEST(GridChannel, EveryThreadGetsTheSameResult) {
  constexpr int kRounds = 7;  // so that narrow flags wrap inside a kernel
  const std::vector<Shape> shapes{{1, 32}, {3, 96}, {emulated() ? 4U : 12U, 32}};
  for (const Shape& shape : shapes) {
    const size_t threads = size_t{shape.blocks.x} * shape.threads.x;
    const Buffer<GridResults> buffer(Memory::local, kRounds * threads);
    reduce_in_grid(shape, NVSHMEM_TEAM_WORLD, kRounds, buffer.data());
    nvshmem_barrier_all();
    const std::vector<GridResults> results = buffer.read();
    for (int round = 0; round < kRounds; ++round)
      expect_round(std::span(results).subspan(round * threads, threads), shape.threads.x, round);
  }
}

}  // namespace
}  // namespace heddle::test
