// The families that NVSHMEM added after 3.4.5, but for its tiles.
#include <algorithm>
#include <numeric>

#include "tests/api/fixture.hpp"
#include "tests/api/later_calls.hpp"

namespace heddle::test {
namespace {

struct Later : Ring {
  /// What `use_queue` leaves, with `last` behind the three parts.
  [[nodiscard]] std::vector<int> after_moves(int last) const {
    std::vector<int> words;
    for (const int pe : {previous, previous, next})
      std::ranges::copy(values<int>(pe, kQueuedWords), std::back_inserter(words));
    words.push_back(last);
    return words;
  }
};

TEST_F(Later, QueuePairsCarryEveryKindOfCall) {
  nvshmemx_qp_handle_t* handles = nullptr;
  EXPECT_EQ(nvshmemx_qp_create(0, &handles), NVSHMEMX_ERROR_INVALID_VALUE);
  ASSERT_EQ(nvshmemx_qp_create(3, &handles), 0);
  for (const Scope scope : {Scope::thread, Scope::warp, Scope::block}) {
    const Zeros<int> src(kQueuedWords);
    src.write(values<int>(me, kQueuedWords));
    const Zeros<int> dst(3 * kQueuedWords + 1);
    const Zeros<uint64_t> signal;
    EXPECT_EQ(handles[static_cast<int>(scope)], NVSHMEMX_QP_DEFAULT);
    use_queue(scope, dst.data(), src.data(), signal.data(), next, handles[static_cast<int>(scope)]);
    nvshmem_barrier_all();
    EXPECT_EQ(dst.read(), after_moves(value<int>(me, 0)));
    EXPECT_EQ(signal.read()[0], 7U);
  }
  std::free(handles);
}

TEST_F(Later, ANamedTransportServesOrSaysWhyNot) {
  const Zeros<int> src(kQueuedWords);
  src.write(values<int>(me, kQueuedWords));
  const bool has_network =
      !variable("HEDDLE_DOMAINS").empty() || variable("HEDDLE_EMULATE_PEER_ATOMICS") == "off";
  for (const Named transport : {Named::automatic, Named::stores, Named::engine, Named::network}) {
    SCOPED_TRACE(static_cast<int>(transport));
    const Zeros<int> dst(3 * kQueuedWords + 1);
    const Zeros<uint64_t> signal;
    const Statuses s = use_transport(transport, dst.data(), src.data(), signal.data(), next);
    nvshmem_barrier_all();
    const bool exists = transport != Named::engine && (transport != Named::network || has_network);
    const bool serves = exists && (transport != Named::stores || nvshmem_ptr(dst.data(), next) != nullptr);
    const int status = serves ? NVSHMEMX_SUCCESS : NVSHMEMX_ERROR_NOT_SUPPORTED;
    EXPECT_EQ((std::vector{s.capability, s.put, s.get, s.put_signal, s.signal}), std::vector(5, status));
    EXPECT_EQ(s.order, exists ? NVSHMEMX_SUCCESS : NVSHMEMX_ERROR_NOT_SUPPORTED);
    if (serves) {
      EXPECT_EQ((std::vector{s.bad_pe, s.bad_address, s.bad_operator}), std::vector(3, 1));
    }
    if (transport == Named::stores && has_network) continue;
    EXPECT_EQ(dst.read(), serves ? after_moves(0) : std::vector<int>(dst.size()));
    EXPECT_EQ(signal.read()[0], serves ? 7U : 0U);
  }
}

TEST_F(Later, AGroupsFenceAndQuietCoverAllItsThreads) {
  for (const Scope scope : {Scope::warp, Scope::block}) {
    for (const bool by_quiet : {false, true}) {
      const Zeros<int> inbox(128);
      const Zeros<int> flag;
      EXPECT_EQ(words_behind_their_flag(scope, by_quiet, inbox.data(), flag.data()), 0U);
    }
  }
}

TEST_F(Later, AfterAFlushTheSourceIsFree) {
  const Zeros<int> dst(2);
  const Buffer<int> src(Memory::local, 1);
  const Stream stream;
  src.write({5});
  nvshmem_int_put_nbi(dst.data(), src.data(), 1, next);
  nvshmemx_flush();
  src.write({6});
  nvshmemx_int_put_nbi_on_stream(dst.data() + 1, src.data(), 1, next, stream.get());
  nvshmemx_flush_on_stream(stream.get());
  check(cudaMemsetAsync(src.data(), 0, sizeof(int), stream.get()), "cudaMemsetAsync");
  stream.wait();
  nvshmem_barrier_all();
  EXPECT_EQ(dst.read(), (std::vector{5, 6}));
}

TEST_F(Later, NoFloatingAddIsLost) {
  constexpr uint32_t kThreads = 40;
  const Zeros<__half> halves(3);
  const Zeros<float> in_float;
  const Zeros<double> in_double;
  const Zeros<double> all(size_t{kThreads + 1} * pes);
  std::vector<double> seen = add_floats(halves.data() + 1, in_float.data(), in_double.data(), kThreads);
  nvshmemx_half_atomic_add(halves.data() + 1, __half(1.0F), 0);
  nvshmemx_float_atomic_add(in_float.data(), 1, 0);
  seen.push_back(nvshmemx_double_atomic_fetch_add(in_double.data(), 1, 0));
  nvshmem_double_put(all.data() + me * seen.size(), seen.data(), seen.size(), 0);
  nvshmem_barrier_all();
  if (me != 0) return;
  const auto total = static_cast<float>(all.size());
  const std::vector<__half> found = halves.read();
  EXPECT_EQ(std::vector<float>(found.begin(), found.end()), (std::vector<float>{0, total, 0}));
  EXPECT_EQ(in_float.read()[0], total);
  std::vector<double> expected(all.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_TRUE(std::ranges::is_permutation(all.read(), expected));
}

TEST_F(Later, AtomicsOnAHalfLeaveItsNeighbours) {
  for (const Scope scope : {Scope::thread, Scope::host}) {
    for (const int index : {0, 1}) {
      const Zeros<__half> words(2);
      EXPECT_EQ(run_half_script(scope, words.data() + index, next), (std::vector{1.5F, 4.25F, -3.75F}));
      nvshmem_barrier_all();
      EXPECT_EQ(static_cast<float>(words.read()[index]), -3.75F);
      EXPECT_EQ(static_cast<float>(words.read()[1 - index]), 0);
    }
  }
}

TEST_F(Later, RegionsKeepTheirBooks) {
  const std::vector expected{0, 1, 1, 1, 0, 1, 0, 1, 1, 0, 0, 0, 1, 1, -1, 1, 1};
  for (const Scope scope : {Scope::host, Scope::block, Scope::block}) {
    for (const std::vector<int>& results : run_region_script(scope)) ASSERT_EQ(results, expected);
  }
}

TEST_F(Later, ACountedSignalAddsUpAllSendersAcrossItsWrap) {
  constexpr uint32_t kCount = 260;
  constexpr uint64_t kStart = UINT64_MAX - kCount * sizeof(int) - 100;  // wraps with the second sender
  const Zeros<uint64_t> counter(kCount);
  counter.write({kStart});
  const Zeros<int> inbox(size_t{kCount} * pes);
  const Buffer<int> seen(Memory::local, inbox.size());
  EXPECT_EQ(send_counted(inbox.data(), seen.data(), kCount, counter.data(), kStart),
            (std::vector{1, 1, 1, 1, 1, 0, 0}));
  std::vector<int> expected(seen.size());
  std::iota(expected.begin(), expected.end(), 0);
  if (me == 0) {
    EXPECT_EQ(seen.read(), expected);
  }
  if (me != 0) nvshmemx_signal_counted_reset(counter.data());
  EXPECT_EQ(counter.read()[0], 0U);
}

TEST_F(Later, ALaunchsOwnAttributesWin) {
  const Buffer<int> count(Memory::local, 1);
  int* address = count.data();
  void* arguments[] = {&address};
  const auto blocks_run = [&](const nvshmemx_collective_launch_attr_t& attr, bool cooperative) {
    count.write({0});
    const int status = nvshmemx_collective_launch_attr(&attr, counting_kernel(cooperative), arguments);
    check(cudaDeviceSynchronize(), "the kernel");
    return status == 0 ? count.read()[0] : -status;
  };
  nvshmemx_collective_launch_attr_t attr{};
  attr.cuda_config.gridDim = 3;
  attr.cuda_config.blockDim = 1;
  EXPECT_EQ(blocks_run(attr, true), 3);

  attr.cuda_config.gridDim = 20000;
  EXPECT_EQ(blocks_run(attr, false), -NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED);
  cudaLaunchAttribute plain{cudaLaunchAttributeCooperative, {}, {}};
  attr.cuda_config.attrs = &plain;
  attr.cuda_config.numAttrs = 1;
  EXPECT_EQ(blocks_run(attr, false), 20000);
}

}  // namespace
}  // namespace heddle::test
