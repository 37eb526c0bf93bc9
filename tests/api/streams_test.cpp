// One-sided calls on streams: waits, graphs, and first calls beside a running kernel.
#include "tests/api/fixture.hpp"

namespace heddle::test {
namespace {

using Streams = Ring;

// These two tell most when they run first in their process, which CTest sees to.
TEST_F(Streams, FirstCallsCompleteWhileAKernelWaits) {
  const Zeros<uint64_t> signals(4);
  const Zeros<int> a(size_t{1} << 16);
  const Zeros<int> b(a.size() * pes);
  const Stream waiting;
  const Stream stream;
  cudaStream_t s = stream.get();
  start_waiting_kernel(signals.data(), waiting.get());

  nvshmemx_int_p_on_stream(a.data(), me + 1, next, s);
  nvshmemx_barrier_all_on_stream(s);
  nvshmemx_int_wait_until_on_stream(a.data(), NVSHMEM_CMP_EQ, previous + 1, s);
  EXPECT_EQ(nvshmemx_int_g_on_stream(a.data(), next, s), me + 1);
  nvshmemx_int_put_on_stream(b.data(), a.data(), a.size(), next, s);
  nvshmemx_int_iget_on_stream(b.data() + 8, a.data(), 2, 3, 4, next, s);
  nvshmemx_int_put_signal_on_stream(b.data(), a.data(), 1, signals.data() + 2, 1, NVSHMEM_SIGNAL_ADD, next,
                                    s);
  nvshmemx_signal_wait_until_on_stream(signals.data() + 2, NVSHMEM_CMP_EQ, 1, s);
  nvshmemx_quiet_on_stream(s);
  nvshmemx_sync_all_on_stream(s);
  for (const size_t count : {size_t{1}, a.size() / pes}) {
    EXPECT_EQ(nvshmemx_int_broadcast_on_stream(NVSHMEM_TEAM_WORLD, b.data(), a.data(), count, 0, s), 0);
    EXPECT_EQ(nvshmemx_int_fcollect_on_stream(NVSHMEM_TEAM_WORLD, b.data(), a.data(), count, s), 0);
    EXPECT_EQ(nvshmemx_int_alltoall_on_stream(NVSHMEM_TEAM_WORLD, b.data(), a.data(), count, s), 0);
    EXPECT_EQ(nvshmemx_int_max_reducescatter_on_stream(NVSHMEM_TEAM_WORLD, b.data(), a.data(), count, s), 0);
    EXPECT_EQ(nvshmemx_int_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, b.data(), a.data(), count, s), 0);
  }
  stream.wait();
  EXPECT_EQ(nvshmem_int_atomic_fetch(b.data(), me), pes * (pes + 1) / 2);

  EXPECT_EQ(cudaStreamQuery(waiting.get()), cudaErrorNotReady);
  nvshmem_barrier_all();
  nvshmemx_signal_op_on_stream(signals.data(), 1, NVSHMEM_SIGNAL_SET, next, s);
  waiting.wait();
  stream.wait();
}

TEST_F(Streams, FirstCallsCanBeCapturedAndReplayed) {
  constexpr size_t kCount = 50'000;
  const Zeros<int> out(kCount);
  const Zeros<int> in(kCount);
  const Zeros<int> back(3);
  const Zeros<uint64_t> signal;
  const Stream stream;
  cudaStream_t s = stream.get();

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  nvshmemx_int_put_signal_nbi_on_stream(in.data(), out.data(), kCount, signal.data(), 1, NVSHMEM_SIGNAL_ADD,
                                        next, s);
  nvshmemx_signal_wait_until_on_stream(signal.data(), NVSHMEM_CMP_EQ, 1, s);
  nvshmemx_signal_op_on_stream(signal.data(), 0, NVSHMEM_SIGNAL_SET, me, s);
  nvshmemx_int_iget_on_stream(back.data(), in.data(), 1, 7, 2, me, s);
  nvshmemx_int_p_on_stream(back.data() + 2, me, next, s);
  nvshmemx_quiet_on_stream(s);
  nvshmemx_barrier_all_on_stream(s);
  check(cudaStreamEndCapture(s, &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&replay, graph, 0), "cudaGraphInstantiate");
  EXPECT_EQ(in.read(), std::vector<int>(kCount)) << "capture ran the calls";

  for (int round = 0; round < 5; ++round) {
    out.write(values<int>(me, kCount, round));
    nvshmem_barrier_all();
    check(cudaGraphLaunch(replay, s), "cudaGraphLaunch");
    stream.wait();
    const std::vector<int> expected = values<int>(previous, kCount, round);
    EXPECT_TRUE(in.read() == expected);
    EXPECT_EQ(back.read(), (std::vector<int>{expected[0], expected[7], previous}));
  }
  check(cudaGraphExecDestroy(replay), "cudaGraphExecDestroy");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
}

TEST_F(Streams, AWaitHoldsTheStreamUntilAllIncludedVariablesAgree) {
  const Zeros<short> variables(3);
  const Buffer<short> wanted(Memory::local, 3);
  const Buffer<int> status(Memory::local, 3);
  wanted.write({-1, -1, -7});
  status.write({0, 1, 0});
  const Stream stream;
  nvshmemx_short_wait_until_all_on_stream(variables.data(), 3, status.data(), NVSHMEM_CMP_LT, 0,
                                          stream.get());
  nvshmemx_short_wait_until_all_vector_on_stream(variables.data(), 3, status.data(), NVSHMEM_CMP_LE,
                                                 wanted.data(), stream.get());
  for (const auto& [index, value] : {std::pair<int, short>{0, -1}, {2, -6}, {2, -7}}) {
    sleep_for_microseconds(10'000);
    EXPECT_EQ(cudaStreamQuery(stream.get()), cudaErrorNotReady);
    nvshmem_barrier_all();
    nvshmem_short_p(variables.data() + index, value, next);
    nvshmem_barrier_all();
  }
  stream.wait();
}

}  // namespace
}  // namespace heddle::test
