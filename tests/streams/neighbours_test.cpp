// The library beside a program's own kernels and graphs.
#include <nvshmem_host.h>

#include "tests/streams/captured.hpp"
#include "tests/streams/green_stream.hpp"
#include "tests/streams/kernels.hpp"
#include "tests/streams/trial.hpp"

namespace heddle::test {
namespace {

std::unique_ptr<Watchers, cudaError_t (*)(void*)> pinned_watchers() {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, sizeof(Watchers)), "cudaMallocHost");
  return {new (memory) Watchers{}, cudaFreeHost};
}

unsigned now(const unsigned& pinned) { return *static_cast<const volatile unsigned*>(&pinned); }

bool owns_a_gpu() { return !emulated() && nvshmem_n_pes() == 1; }

TEST(Neighbours, ASignalOrAValueArrivesWhileAKernelFillsTheGpu) {
  if (!owns_a_gpu()) GTEST_SKIP() << "needs one PE on a GPU";
  const host::Buffer<uint64_t> word(1);
  auto* const byte = reinterpret_cast<uint8_t*>(word.data());
  const Stream busy;
  const Stream s;
  const std::function<void(uint8_t)> ways[] = {
      [&](uint8_t value) {
        nvshmemx_signal_op_on_stream(word.data(), value, NVSHMEM_SIGNAL_SET, 0, s.get());
      },
      [&](uint8_t value) { nvshmemx_uint64_p_on_stream(word.data(), value, 0, s.get()); },
      [&](uint8_t value) { nvshmemx_uint8_p_on_stream(byte, value, 0, s.get()); },
      [&](uint8_t value) { nvshmem_uint32_p(reinterpret_cast<uint32_t*>(byte), value, 0); }};
  uint8_t value = 0;
  for (const auto& send : ways) {
    const auto watchers = pinned_watchers();
    const unsigned blocks = fill_gpu(busy.get(), 1, byte, ++value, 2'000'000, watchers.get());
    while (now(watchers->started) < blocks) sleep_for_microseconds(100);
    send(value);
    busy.wait();
    EXPECT_EQ(watchers->gave_up, 0U) << "way " << +value;
  }
}

TEST(Neighbours, AHostBarrierOvertakesAQueuedGrid) {
  if (!owns_a_gpu()) GTEST_SKIP() << "needs one PE on a GPU";
  constexpr int kWaves = 1000;
  const host::Buffer<uint8_t> never(1);
  const auto watchers = pinned_watchers();
  const Stream busy;
  const unsigned wave = fill_gpu(busy.get(), kWaves, never.data(), 1, 1000, watchers.get());
  while (now(watchers->started) < wave) sleep_for_microseconds(100);
  nvshmem_barrier_all();
  EXPECT_LT(now(watchers->started), wave * (kWaves - 1));
  busy.wait();
}

TEST(Neighbours, TheLargestGridsOfAllPesAreResidentTogether) {
  if (emulated() && nvshmem_n_pes() > 2) GTEST_SKIP() << "too many threads for the emulator";
  const Stream stream;
  for (const unsigned threads : {1024, 256}) {
    const host::Buffer<unsigned> arrived(1);
    const Buffer<int> late(Memory::local, 1);
    for (unsigned launch = 1; launch <= (emulated() ? 2 : 20); ++launch) {
      late.write({0});
      nvshmem_barrier_all();
      meet_in_largest_grid(stream.get(), threads, arrived.data(), launch, late.data());
      stream.wait();
      // The first launch loads the kernel, which can take long.
      ASSERT_TRUE(launch == 1 || late.read()[0] == 0)
          << "launch " << launch << " of " << threads << " threads";
    }
  }
}

TEST(Neighbours, TheLargestGridOnAGreenStreamFillsItsMultiprocessors) {
  if (!owns_a_gpu()) GTEST_SKIP() << "needs one PE on a GPU";
  const GreenStream green(16);
  const Stream whole;
  const auto blocks_on = [](cudaStream_t stream) {
    const Buffer<unsigned> arrived(Memory::symmetric, 1);
    const Buffer<int> late(Memory::local, 1);
    arrived.write({0});
    late.write({0});
    meet_in_largest_grid(stream, 1024, arrived.data(), 1, late.data());
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
    EXPECT_EQ(late.read()[0], 0);
    return arrived.read()[0];
  };
  int all = 0;
  check(cudaDeviceGetAttribute(&all, cudaDevAttrMultiProcessorCount, 0), "cudaDeviceGetAttribute");
  EXPECT_EQ(blocks_on(green.get()), blocks_on(whole.get()) / all * green.multiprocessors());
}

TEST(Neighbours, TheHeapGrowsAndANewTeamSumsBesideAKernelThatOutlivesThem) {
  if (!owns_a_gpu()) GTEST_SKIP() << "needs one PE on a GPU";
  const host::Buffer<uint8_t> stop(1);
  const auto watchers = pinned_watchers();
  const Stream busy;
  const Stream stream;
  occupy_one_block(busy.get(), stop.data(), 1, 5'000'000, watchers.get());
  while (now(watchers->started) == 0) sleep_for_microseconds(100);
  const host::Team team = host::Team::world().split(0, 1, 1);
  const host::Buffer<int> large(size_t{100} << 20);
  team.reduce(large.data(), large.data(), 64, host::Reduction::sum(), stream.get());
  stream.wait();
  nvshmemx_uint8_p_on_stream(stop.data(), 1, 0, stream.get());
  busy.wait();
  EXPECT_EQ(watchers->gave_up, 0U);
}

TEST(Neighbours, AQuietLeavesAKernelInAGraph) {
  const Stream stream;
  const Captured quiet(stream, [&] { nvshmemx_quiet_on_stream(stream.get()); });
  size_t nodes = 0;
  check(cudaGraphGetNodes(quiet.graph, nullptr, &nodes), "cudaGraphGetNodes");
  EXPECT_EQ(nodes, 1U);
}

TEST(Neighbours, AGraphIsOneKernelForEachCallAndCanBeUpdatedToAnotherSize) {
  const Trial small({.count = 16});
  const Trial large({.count = 100'000, .dst_memory = Memory::local, .src_memory = Memory::local});
  const Stream stream;
  const auto after_a_kernel = [&](const Trial& trial) {
    delay_stream(stream.get(), 1);
    trial.enqueue(stream.get());
  };
  const Captured first(stream, [&] { after_a_kernel(small); });
  const Captured second(stream, [&] { after_a_kernel(large); });
  size_t nodes = 0;
  check(cudaGraphGetNodes(second.graph, nullptr, &nodes), "cudaGraphGetNodes");
  EXPECT_EQ(nodes, 2U);
  first.replay(stream);
  EXPECT_TRUE(small.verify());
  cudaGraphExecUpdateResultInfo info{};
  check(cudaGraphExecUpdate(first.executable, second.graph, &info), "cudaGraphExecUpdate");
  first.replay(stream);
  EXPECT_TRUE(large.verify());
}

#if !STREAMS_TEST_EMULATED && CUDART_VERSION >= 13000
TEST(Neighbours, WithoutEarlyLaunchAGraphsEdgesArePlain) {
  if (variable("HEDDLE_EARLY_LAUNCH") != "off") GTEST_SKIP() << "needs HEDDLE_EARLY_LAUNCH=off";
  const Trial sum({});
  const Stream stream;
  const Captured twice(stream, [&] {
    sum.enqueue(stream.get());
    sum.enqueue(stream.get());
  });
  cudaGraphNode_t from[4];
  cudaGraphNode_t to[4];
  size_t edges = 4;
  EXPECT_EQ(cudaGraphGetEdges(twice.graph, from, to, nullptr, &edges), cudaSuccess);
  EXPECT_EQ(edges, 1U);
}
#endif

}  // namespace
}  // namespace heddle::test
