// The mbarrier, bulk and fabric instructions.
#include <cstring>
#include <heddle_emulator/async_hooks.hpp>
#include <heddle_emulator/thread_hooks.hpp>
#include <numeric>

#include "tests/machine/bench.hpp"

namespace heddle::test {
namespace {

using namespace emulator;

/// A block's staging buffer and its mbarrier.
struct Stage {
  char* data;
  uint64_t* barrier;
  uint32_t parity = 0;

  explicit Stage(Lane lane) : data(lane.shared + 16), barrier(reinterpret_cast<uint64_t*>(lane.shared)) {
    if (lane.thread == 0) mbarrier_init(barrier, 1, BarrierLayout::v1);
  }
  PhaseResult wait() {
    PhaseResult result = mbarrier_try_wait(barrier, parity);
    for (; !result.done; result = mbarrier_try_wait(barrier, parity)) yield();
    parity ^= 1;
    return result;
  }
  PhaseResult flush(uint32_t transactions) {
    fabric_submit(false);
    mbarrier_arrive(barrier, transactions);
    return wait();
  }
};

class Transfers : public Team {
 public:
  FabricAddress peer(int member, uint64_t offset = 0) { return {unicast_endpoint[member], offset, false}; }
  FabricAddress all(uint64_t offset = 0) { return {multicast_endpoint, offset, true}; }

  static Body staged(const std::function<void(Stage&)>& body) {
    return [=](Lane lane) {
      Stage stage(lane);
      sync_block();
      body(stage);
    };
  }
  static void run(const std::function<void(Stage&)>& body) {
    EXPECT_EQ(run_block(0, 1, staged(body)), cudaSuccess);
  }
};

using TransfersDeathTest = Transfers;

#define EXPECT_KERNEL_REFUSED(STATEMENTS, ...) \
  EXPECT_TRUE(kernel_refused(staged([&]([[maybe_unused]] Stage& s) { STATEMENTS; }), __VA_ARGS__))

TEST_F(Transfers, NothingMovesBeforeSubmit) {
  run([&](Stage& s) {
    std::memset(s.data, 1, 16);
    fabric_put(peer(1), s.data, 16, s.barrier);
    fabric_submit(true);
    for (int pass = 0; pass < 100; ++pass) yield();
    EXPECT_EQ(at<char>(1), 0);
    s.flush(1);
    EXPECT_EQ(at<char>(1), 1);
  });
}

TEST_F(Transfers, OperationsFinishLateAndOutOfOrder) {
  int overtaken = 0;
  int read_late = 0;
  run([&](Stage& s) {
    for (char round = 1; round <= 100; ++round) {
      std::memset(s.data, round, 32);
      fabric_put(peer(1), s.data, 16, s.barrier);
      fabric_put(peer(1, 16), s.data, 16, s.barrier);
      fabric_put(peer(2), s.data + 16, 16, s.barrier);
      fabric_submit(false);
      s.data[16] = 0;
      while (at<volatile char>(1, 16) != round) yield();
      if (at<char>(1) != round) ++overtaken;
      s.flush(3);
      if (at<char>(2) == 0) ++read_late;
    }
  });
  EXPECT_GT(overtaken, 0);
  EXPECT_GT(read_late, 50);
}

TEST_F(Transfers, TheSourceIsFreeOnceItsReadsWereAwaited) {
  run([&](Stage& s) {
    for (char round = 1; round <= 20; ++round) {
      std::memset(s.data, round, 4096);
      fabric_put(peer(1), s.data, 4096, s.barrier);
      fabric_submit(false);
      fabric_wait_reads();
      bulk_store(memory[2], s.data, 4096);
      bulk_commit_group();
      bulk_wait_group(0, true);
      std::memset(s.data, 0, 4096);
      s.flush(256);
      bulk_wait_group(0, false);
      fence_proxy(Proxy::generic, Proxy::fabric, Order::release);
      EXPECT_EQ(std::count(memory[1], memory[1] + 4096, round), 4096);
      EXPECT_EQ(std::count(memory[2], memory[2] + 4096, round), 4096);
    }
  });
  EXPECT_EQ(traffic({.path = Path::fabric, .from = 0, .to = 1}), 20 * 4096U);
  EXPECT_EQ(traffic({.path = Path::bulk, .from = 0, .to = 2}), 20 * 4096U);
}

TEST_F(Transfers, MasksReductionsAndCountersReachEveryReplica) {
  run([&](Stage& s) {
    std::fill_n(reinterpret_cast<uint32_t*>(s.data), 16, 0x01020304);
    fabric_put(all(), s.data, 64, s.barrier, 0x0006);
    fabric_reduce(all(64), s.data, 64, s.barrier, Element::u32, Reduction::add, 256);
    s.flush(8);
  });
  for (int member = 0; member < kMembers; ++member) {
    EXPECT_EQ(at<uint64_t>(member, 48), 0x00020300U);
    EXPECT_EQ(at<uint32_t>(member, 124), 0x01020304U);
    EXPECT_EQ(at<uint64_t>(member, 256), 64U);
  }
}

TEST_F(Transfers, GetsAndPullReductionsFillSharedMemory) {
  for (int member = 0; member < kMembers; ++member)
    std::iota(&at<float>(member), &at<float>(member, 1024), member);
  const auto pull = [&](Lane lane) {
    Stage s(lane);
    sync_block();
    fabric_pull_reduce(s.data, all(), 1024, s.barrier, Element::f32, Reduction::add, Accumulate::element);
    if (lane.thread != 0) return;
    fabric_get(s.data + 1024, peer(1), 1024, s.barrier);
    bulk_load(s.data + 2048, memory[2], 1024, s.barrier);
    s.flush(3072);
    const auto* values = reinterpret_cast<const float*>(s.data);
    for (int i = 0; i < 256; ++i) {
      ASSERT_EQ((std::array{values[i], values[256 + i], values[512 + i]}),
                (std::array{3.F * i + 3, i + 1.F, i + 2.F}));
    }
  };
  EXPECT_EQ(run_block(0, 32, pull), cudaSuccess);
}

TEST_F(Transfers, AnAtomicTakesItsOperandsFromTheWordsOwnPlace) {
  at<uint32_t>(1, 24) = 5;
  run([&](Stage& s) {
    auto* const words = reinterpret_cast<uint32_t*>(s.data + 16);
    std::iota(words, words + 8, 3);
    fabric_atomic(Atomic::compare_exchange, peer(1, 24), 4, words + 8, words, s.barrier);
    s.flush(1);
    EXPECT_EQ(words[10], 5U);
    fabric_atomic(Atomic::add, peer(1, 24), 4, words + 8, words, s.barrier);
    s.flush(1);
    EXPECT_EQ(words[10], 9U);
  });
  EXPECT_EQ(at<uint64_t>(1, 16), 0U);
  EXPECT_EQ(at<uint64_t>(1, 24), 14U);
}

TEST_F(Transfers, AnInjectedErrorShowsInItsPhaseOnly) {
  inject("fabric,nth=2,error=9");
  run([&](Stage& s) {
    std::vector<int> codes;
    for (int phase = 0; phase < 3; ++phase) {
      fabric_put(peer(1), s.data, 16, s.barrier);
      const PhaseResult result = s.flush(1);
      codes.push_back(result.failed ? result.code : -1);
    }
    EXPECT_EQ(codes, (std::vector{-1, 9, -1}));
  });
}

TEST_F(Transfers, RefusesBadOperands) {
  EXPECT_KERNEL_REFUSED(fabric_put(peer(1), s.data, 8, s.barrier), "misaligned size 8");
  EXPECT_KERNEL_REFUSED(fabric_put(peer(1, 8), s.data, 16, s.barrier), "misaligned offset");
  EXPECT_KERNEL_REFUSED(fabric_atomic(Atomic::add, peer(1, 4), 8, s.data, s.data, s.barrier),
                        "misaligned offset 4");
  EXPECT_KERNEL_REFUSED(fabric_atomic(Atomic::compare_exchange, peer(1), 8, s.data, s.data, s.barrier),
                        "misaligned address");
  EXPECT_KERNEL_REFUSED(fabric_get(s.data + 4, peer(1), 16, s.barrier), "misaligned address");
  EXPECT_KERNEL_REFUSED(bulk_store(memory[1] + 4, s.data, 16), "misaligned offset or global address");
  EXPECT_KERNEL_REFUSED(fabric_put(peer(1), memory[0], 16, s.barrier), "not in this block's shared memory");
  EXPECT_KERNEL_REFUSED(fabric_put(peer(1, kGranule - 16), s.data, 32, s.barrier),
                        "is not bound on device 1");
  EXPECT_KERNEL_REFUSED(bulk_store(multicast, s.data, 16), "a plain access to the multicast address");
  EXPECT_KERNEL_REFUSED(fabric_reduce(peer(1), s.data, 16, s.barrier, Element::s32, Reduction::add),
                        "no form .add.s32");
  EXPECT_KERNEL_REFUSED(fabric_put(peer(1), s.data, 16, s.barrier, 0xffff, 128), "misaligned counter");
  EXPECT_KERNEL_REFUSED(fabric_put(peer(1), s.data, 512, s.barrier, 0xffff, 256), "inside the data");
  EXPECT_KERNEL_REFUSED(fabric_put(peer(1), s.data, 16, s.barrier, 1, 256), "both .cp_mask and .counted");
  EXPECT_KERNEL_REFUSED(fabric_put(peer(2), s.data, 16, s.barrier, 0xffff, 256),
                        "lacks the COUNTED_OPS flag");
}

TEST_F(Transfers, RefusesTheWrongEndpoint) {
  const FabricAddress nowhere{8000, 0, false};
  const FabricAddress unready{create_endpoint(endpoint_of(CU_LOGICAL_ENDPOINT_TYPE_UNICAST, 1)), 0, false};
  const FabricAddress without_multimem{multicast_endpoint, 0, false};
  const FabricAddress with_multimem{unicast_endpoint[1], 0, true};
  EXPECT_KERNEL_REFUSED(fabric_put(nowhere, s.data, 16, s.barrier), "names no endpoint");
  EXPECT_KERNEL_REFUSED(fabric_put(unready, s.data, 16, s.barrier), "not known to be ready");
  EXPECT_KERNEL_REFUSED(fabric_put(without_multimem, s.data, 16, s.barrier), "needs .multimem");
  EXPECT_KERNEL_REFUSED(fabric_put(with_multimem, s.data, 16, s.barrier), ".multimem is wrong");
  EXPECT_KERNEL_REFUSED(fabric_get(s.data, all(), 16, s.barrier), "no .multimem form");
  EXPECT_KERNEL_REFUSED(fabric_put(all(), s.data, 16, s.barrier), "device 3 is no member", 1, 3);
}

TEST_F(Transfers, RefusesAPullReductionThatIsNotTheWholeWarps) {
  const auto pull = [&](Stage& s, uint64_t offset) {
    fabric_pull_reduce(s.data, all(offset), 16, s.barrier, Element::f32, Reduction::add, Accumulate::element);
  };
  uint64_t next = 0;
  EXPECT_KERNEL_REFUSED(pull(s, 0), "needs all 32 lanes", 16);
  EXPECT_KERNEL_REFUSED(pull(s, next += 16), "the same operands", 32);
}

TEST_F(Transfers, RefusesWrongCountsAndAMissingSubmit) {
  const auto put = [&](Stage& s) { fabric_put(peer(1), s.data, 64, s.barrier); };
  EXPECT_KERNEL_REFUSED((put(s), s.flush(64)), "expects 64, and its operations complete only 4");
  EXPECT_KERNEL_REFUSED((put(s), s.flush(3)), "expects 3, and its operations complete 4");
  EXPECT_KERNEL_REFUSED((put(s), mbarrier_arrive(s.barrier, 4)), "missing fabric.submit");
  EXPECT_KERNEL_REFUSED((mbarrier_arrive(s.barrier, 4), put(s)), "missing fabric.submit");
  EXPECT_KERNEL_REFUSED(for (;;) fabric_get(s.data, peer(1), 16384, s.barrier), "the limit is 1048575");
}

TEST_F(Transfers, RefusesAMisusedMbarrier) {
  EXPECT_KERNEL_REFUSED(mbarrier_init(s.barrier + 1, 512, BarrierLayout::v1), "outside 1 to 511");
  EXPECT_KERNEL_REFUSED(mbarrier_init(s.barrier, 1, BarrierLayout::v1), "still valid");
  EXPECT_KERNEL_REFUSED(mbarrier_arrive(s.barrier + 1, 0), "not initialised");
  EXPECT_KERNEL_REFUSED((*s.barrier = 0, s.wait()), "was overwritten");
  EXPECT_KERNEL_REFUSED((mbarrier_arrive(s.barrier, 0), mbarrier_arrive(s.barrier, 0)),
                        "seen the previous phase");
  EXPECT_KERNEL_REFUSED((bulk_load(s.data, memory[1], 16, s.barrier), mbarrier_invalidate(s.barrier)),
                        "not been waited for");
  EXPECT_KERNEL_REFUSED(
      (mbarrier_init(s.barrier + 1, 1, BarrierLayout::v0), fabric_put(peer(1), s.data, 16, s.barrier + 1)),
      "needs layout::v1");
}

TEST_F(TransfersDeathTest, RefusesToEndABlockWithOperationsOpen) {
  const auto put = [&](Stage& s) { fabric_put(peer(1), s.data, 16, s.barrier); };
  EXPECT_DEATH(run(put), "missing fabric.submit: the block ended");
  EXPECT_DEATH(run([&](Stage& s) { put(s), fabric_submit(false); }), "never waited for");
  EXPECT_DEATH(run([&](Stage& s) { bulk_store(memory[1], s.data, 16); }), "may still read its shared memory");
}

TEST(OwnEndpointDeathTest, IsRefusedWhereTheDeviceLacksTheAttribute) {
  struct Machine : Transfers {
    void TestBody() override {
      SetUp();
      run_block(0, 1, staged([&](Stage& s) { fabric_put(peer(0), s.data, 16, s.barrier); }));
      _exit(0);
    }
  };
  EXPECT_EXIT((setenv("HEDDLE_EMULATE_OWN_ENDPOINT", "OFF", 1), Machine().TestBody()),
              testing::ExitedWithCode(0), "may not address its own unicast endpoint");
}

}  // namespace
}  // namespace heddle::test
