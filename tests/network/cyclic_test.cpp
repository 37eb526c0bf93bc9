// Four PEs that map those of their own parity, as where ranks are dealt to two hosts in turn.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include "tests/network/kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

int partner() { return nvshmem_my_pe() ^ 2; }

TEST(Cyclic, ThePeBetweenTwoNeighboursTakesNoAddresses) {
  constexpr int64_t kRounding = int64_t{8} << 30;
  const int64_t span =
      std::stoll(variable("HEDDLE_HEAP_LIMIT")) + (int64_t{9} << 30);  // with the teams' areas
  const Buffer<char> buffer(Memory::symmetric, 1);
  for (int pe = 0; pe < 4; ++pe)
    ASSERT_EQ(nvshmem_ptr(buffer.data(), pe) != nullptr, pe % 2 == nvshmem_my_pe() % 2) << pe;
  EXPECT_LE(std::abs(static_cast<char*>(nvshmem_ptr(buffer.data(), partner())) - buffer.data()),
            span + kRounding);
}

TEST(Cyclic, PutsFindEveryPe) {
  const Buffer<char> mine(Memory::local, 1);
  const Buffer<char> all(Memory::symmetric, 4);
  mine.write({static_cast<char>(nvshmem_my_pe() + 1)});
  nvshmem_barrier_all();
  for (int pe = 0; pe < 4; ++pe) put_bytes(all.data() + nvshmem_my_pe(), mine.data(), 1, pe, 32);
  check(cudaStreamSynchronize(nullptr), "kernel");
  nvshmem_barrier_all();
  EXPECT_EQ(all.read(), (std::vector<char>{1, 2, 3, 4}));
}

TEST(Cyclic, NeighboursReduceAtEverySize) {
  for (const size_t count : {1, 1000, 300'000}) {
    const Buffer<float> values(Memory::symmetric, count);
    values.write(std::vector<float>(count, static_cast<float>(nvshmem_my_pe())));
    ASSERT_EQ(nvshmem_float_sum_reduce(NVSHMEM_TEAM_SHARED, values.data(), values.data(), count), 0);
    EXPECT_TRUE(values.read() == std::vector<float>(count, static_cast<float>(nvshmem_my_pe() + partner())));
  }
}

}  // namespace
}  // namespace heddle::test
