// Scheduling, barriers, warp functions and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <algorithm>
#include <numeric>

#include "tests/emulator/support.cuh"

namespace heddle::test {
namespace {

namespace cg = cooperative_groups;
using emulator::lane;
using emulator::linear_thread;

TEST(Threads, EveryCoordinateRunsOnce) {
  std::vector<int> visits(2 * 3 * 4 * 5 * 3 * 7);
  EXPECT_OK(run_lambda({.grid = {2, 3, 4}, .block = {5, 3, 7}}, [&] {
    const unsigned block = (blockIdx.z * 3 + blockIdx.y) * 2 + blockIdx.x;
    const unsigned place = ((block * 7 + threadIdx.z) * 3 + threadIdx.y) * 5 + threadIdx.x;
    __syncthreads();
    if (cg::this_grid().thread_rank() == place) atomicAdd(&visits[place], 1);
  }));
  EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
}

/// Counts the threads that read a neighbour's slot before the neighbour wrote it.
int stale_reads(unsigned distance, void (*synchronize)()) {
  int stale = 0;
  EXPECT_OK(run_lambda({.grid = 16, .block = 128}, [&] {
    __shared__ int slots[128];
    slots[threadIdx.x] = 0;
    __syncthreads();
    slots[threadIdx.x] = 1;
    synchronize();
    if (slots[threadIdx.x ^ distance] == 0) atomicAdd(&stale, 1);
  }));
  return stale;
}

TEST(Threads, AMissingOrTooNarrowBarrierShows) {
  EXPECT_EQ(stale_reads(1, [] { __syncwarp(); }), 0);
  EXPECT_EQ(stale_reads(32, [] { __syncthreads(); }), 0);
  EXPECT_GT(stale_reads(1, [] {}), 0);
  EXPECT_GT(stale_reads(32, [] { __syncwarp(); }), 0);
  EXPECT_GT(stale_reads(1, [] { __nanosleep(0); }), 0);
}

TEST(Threads, BarriersCountVotesAndIgnoreThreadsThatReturned) {
  int right = 0;
  EXPECT_OK(run_lambda({.block = 1000}, [&] {
    if (threadIdx.x % 2 == 1 || threadIdx.x >= 900) return;
    const int count = __syncthreads_count(threadIdx.x < 100);
    const int all = __syncthreads_and(threadIdx.x < 900) + 2 * __syncthreads_and(threadIdx.x != 4);
    const int any = __syncthreads_or(threadIdx.x == 4) + 2 * __syncthreads_or(threadIdx.x == 5);
    __syncwarp();
    if (count == 50 && all == 1 && any == 1) atomicAdd(&right, 1);
  }));
  EXPECT_EQ(right, 450);
}

TEST(Threads, NamedBarriersAreIndependent) {
  int first_half_done = 0;
  std::vector<int> arrived(2);
  int early = 0;
  // The last warp is short, and counts as a whole one.
  EXPECT_OK(run_lambda({.block = 250}, [&] {
    const int half = threadIdx.x / 128;
    if (half == 1) await(first_half_done, 1);
    atomicAdd(&arrived[half], 1);
    emulator::named_barrier(1 + half, 128);
    if (arrived[half] != (half == 0 ? 128 : 122)) atomicAdd(&early, 1);
    store(first_half_done, 1);
  }));
  EXPECT_EQ(early, 0);
}

template <class Function>
std::vector<long> by_thread(unsigned threads, Function function) {
  std::vector<long> results(threads);
  EXPECT_OK(run_lambda({.block = threads}, [&] { results[threadIdx.x] = function(); }));
  return results;
}

using Longs = std::vector<long>;

TEST(Warps, ShufflesKeepToTheirSegment) {
  EXPECT_EQ(by_thread(8, [] { return __shfl_sync(0xFF, lane(), 5, 4); }), (Longs{1, 1, 1, 1, 5, 5, 5, 5}));
  EXPECT_EQ(by_thread(8, [] { return __shfl_up_sync(0xFF, lane(), 1, 4); }), (Longs{0, 0, 1, 2, 4, 4, 5, 6}));
  EXPECT_EQ(by_thread(8, [] { return __shfl_down_sync(0xFF, lane() * 1.0, 2, 4); }),
            (Longs{2, 3, 2, 3, 6, 7, 6, 7}));
  // Only an earlier segment can be read.
  EXPECT_EQ(by_thread(8, [] { return __shfl_xor_sync(0xFF, lane(), 5, 4); }),
            (Longs{0, 1, 2, 3, 1, 0, 3, 2}));
  EXPECT_EQ(by_thread(40, [] { return __shfl_sync(~0U, long{threadIdx.x} << 40, 3); })[39], 35L << 40);
}

TEST(Warps, VotesMatchesAndReductions) {
  EXPECT_EQ(by_thread(35, [] { return __ballot_sync(~0U, lane() % 2 == 0); })[0], 0x55555555);
  EXPECT_EQ(by_thread(35, [] { return __ballot_sync(~0U, lane() % 2 == 0); })[34], 0b101);
  EXPECT_EQ(by_thread(4, [] { return __any_sync(3U << (lane() & 2), lane() == 3); }), (Longs{0, 0, 1, 1}));
  EXPECT_EQ(by_thread(4, [] { return __all_sync(3U << (lane() & 2), lane() != 3); }), (Longs{1, 1, 0, 0}));
  EXPECT_EQ(by_thread(4, [] { return __match_any_sync(15, lane() % 3); }), (Longs{9, 2, 4, 9}));
  EXPECT_EQ(by_thread(32, [] { return __reduce_add_sync(~0U, lane()); })[7], 496);
  EXPECT_EQ(by_thread(32, [] { return __reduce_min_sync(~0U, 5 - lane()); })[7], -26);
  EXPECT_EQ(by_thread(4, [] { return lane() == 1 ? 0 : __activemask(); }), (Longs{13, 0, 13, 13}));
}

TEST(Groups, TilesNestAndReduce) {
  const Longs sums = by_thread(64, [] {
    const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(cg::this_thread_block());
    const auto tile = cg::tiled_partition<8>(warp);
    cg::sync(tile);
    return cg::reduce(tile, linear_thread(), cg::plus<unsigned>()) * 1000 + warp.meta_group_rank() * 100 +
           tile.meta_group_rank() * 10 + tile.thread_rank();
  });
  EXPECT_EQ(sums[0], 28'000);
  EXPECT_EQ(sums[61], 476'135);
}

TEST(Groups, CoalescedThreadsHaveDenseRanks) {
  const Longs scans = by_thread(8, [] {
    if (lane() % 3 == 0) return -1;
    return cg::exclusive_scan(cg::coalesced_threads(), lane());
  });
  EXPECT_EQ(scans, (Longs{-1, 0, 1, -1, 3, 7, -1, 12}));
}

TEST(Grids, ACooperativeGridSynchronises) {
  int count = 0;
  int wrong = 0;
  EXPECT_OK(run_lambda({.grid = 128, .block = 33, .cooperative = true}, [&] {
    for (int round = 1; round <= 3; ++round) {
      atomicAdd(&count, 1);
      cg::this_grid().sync();
      if (load(count) != round * 128 * 33) atomicAdd(&wrong, 1);
      cg::this_grid().sync();
    }
  }));
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(count, 3 * 128 * 33);
}

TEST(Grids, BlocksThatFitCanWaitForEachOther) {
  int arrived = 0;
  EXPECT_OK(run_lambda({.grid = 200, .block = 2}, [&] {
    atomicAdd(&arrived, 1);
    await(arrived, 400);
  }));
  // This loop never reaches the scheduler, so only the watchdog can start the last block.
  int last_started = 0;
  EXPECT_OK(run_lambda({.grid = 3}, [&] {
    if (blockIdx.x == 2) store(last_started, 1);
    for (;;) {
      if (load(last_started) == 1) break;
    }
  }));
}

TEST(Grids, AWaitingKernelLeavesTheCpuToOthers) {
  int go = 0;
  EXPECT_OK(launch_lambda({.block = 64}, [&] { await(go, 1); }));
  const clock_t before = clock();
  usleep(400'000);
  const clock_t used = clock() - before;
  store(go, 1);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_LT(used, CLOCKS_PER_SEC / 5);
}

__global__ void reverse_in_shared_memory(int* values, int* kinds) {
  extern __shared__ int dynamic[];
  __shared__ int fixed;
  int* mine = values + blockIdx.x * blockDim.x;
  dynamic[threadIdx.x] = mine[threadIdx.x];
  __syncthreads();
  mine[threadIdx.x] = dynamic[blockDim.x - 1 - threadIdx.x];
  atomicOr(kinds,
           __isShared(dynamic) + 2 * __isShared(&fixed) + 4 * __isShared(values) + 8 * __isShared(&mine));
}

TEST(Grids, EachBlockHasItsOwnSharedMemory) {
  std::vector<int> values(40 * 64);
  std::iota(values.begin(), values.end(), 0);
  std::vector<int> expected = values;
  for (auto block = expected.begin(); block != expected.end(); block += 64) std::reverse(block, block + 64);
  int kinds = 0;
  EXPECT_OK(
      run({.grid = 40, .block = 64, .shared_bytes = 256}, reverse_in_shared_memory, values.data(), &kinds));
  EXPECT_EQ(values, expected);
  EXPECT_EQ(kinds, 3);
}

}  // namespace
}  // namespace heddle::test
