// Which engine carries the bytes, and what an error report does, by the emulator's counts and injections.
#include <heddle_emulator/inspection.hpp>

#include "tests/fabric/lent_kernels.hpp"
#include "tests/fabric/session_fixture.hpp"
#include "tests/fabric/staged_kernels.hpp"

namespace heddle::test {
namespace {

using emulator::Access;
using emulator::Path;

bool has_endpoints() { return variable("HEDDLE_EMULATE") == "nvl72" && variable("HEDDLE_ROUTE") != "bulk"; }
bool has_multicast_endpoint() { return has_endpoints() && variable("HEDDLE_EMULATE_FAIL").empty(); }

/// The payload that this PE moved on each path while it ran a kernel.
struct Moved {
  template <class Argument>
  Moved(void (*kernel)(Argument), const Argument& argument, size_t shared_bytes = 0) {
    nvshmem_barrier_all();
    emulator::reset_traffic();
    run({.threads = 64, .shared_bytes = shared_bytes}, kernel, argument);
    fabric = emulator::traffic({Path::fabric, Access::weak});
    bulk = emulator::traffic({Path::bulk, Access::weak});
    to_switch = emulator::traffic({.path = Path::fabric, .access = Access::weak, .to = emulator::kSwitch});
    from_switch =
        emulator::traffic({.path = Path::fabric, .access = Access::weak, .from = emulator::kSwitch});
    nvshmem_barrier_all();
  }
  uint64_t fabric;
  uint64_t bulk;
  uint64_t to_switch;
  uint64_t from_switch;
};

class Engines : public Session {
  void SetUp() override {
    if (pes == 1) GTEST_SKIP() << "one PE uses no link";
  }
};

TEST_F(Engines, ASessionTakesEndpointsWhereTheJobHasThem) {
  for (const SessionKernel kernel : {arrangements()[0].put, arrangements()[0].get}) {
    const Moved moved(kernel, transfer(4096, next));
    EXPECT_EQ(moved.fabric, has_endpoints() ? 4096U : 0U);
    EXPECT_EQ(moved.bulk, has_endpoints() ? 0U : 4096U);
  }
}

TEST_F(Engines, ASessionLetsTheSwitchFanOutAndCombine) {
  const uint64_t once = has_multicast_endpoint() ? 4096 : 0;
  EXPECT_EQ(Moved(arrangements()[0].put, transfer(4096)).to_switch, once);
  EXPECT_EQ(Moved(repeated_pull(), transfer(4096)).from_switch, once);
  EXPECT_EQ(Moved(pull_bf16_sum(false), transfer(4096)).from_switch, once);
  EXPECT_EQ(Moved(pull_bf16_sum(true), transfer(4096)).from_switch, 0U)
      << "the instruction cannot sum in fp32";
}

TEST_F(Engines, AUnicastAddressExistsWhereASessionTakesEndpoints) {
  constexpr uint32_t kBytes = 1632;
  for (const int pe : {next, me, pes}) {
    const bool exists = has_endpoints() && pe == next;
    load({}, pattern(me, kBytes));
    step(put_by_address(), transfer(kBytes, pe));
    EXPECT_TRUE(holds(symmetric, exists ? pattern(previous, kBytes) : Bytes{}));
    load(pattern(me, kBytes), {});
    step(get_by_address(), transfer(kBytes, pe));
    EXPECT_TRUE(holds(local, exists ? pattern(next, kBytes) : Bytes{}));
  }
}

TEST_F(Engines, AMulticastAddressReachesEveryMember) {
  constexpr uint32_t kBytes = 1632;
  const Arithmetic sums = arithmetic<uint32_t>("uint32", abi::Operator::sum);
  const bool exists = has_multicast_endpoint();
  const Buffer<uint64_t> counter(Memory::symmetric, 2);
  Transfer t = transfer(kBytes);
  t.counter = counter.data();
  counter.write({0, 0});
  load(sums.of(pes, kBytes), sums.of(me, kBytes));
  step(counted_sum_by_address(), t);
  EXPECT_TRUE(holds(symmetric, sums.over(sums.op, exists ? 0 : pes, pes + 1, kBytes)));
  EXPECT_EQ(counter.read()[0], exists ? uint64_t{kBytes} * pes : 0);
  load(sums.of(me, kBytes), {});
  step(pull_by_address(), t);
  EXPECT_TRUE(holds(local, exists ? sums.over(sums.op, 0, pes, kBytes) : Bytes{}));
}

TEST_F(Engines, AnAlltoallWaitsForAllMembersAtOnce) {
  if (variable("HEDDLE_ROUTE").empty()) GTEST_SKIP() << "needs a staged route";
  const auto steps = [&](abi::Kind kind) {
    emulator::take_mbarrier_arrivals();
    run({.threads = 64, .shared_bytes = 8192}, staged_block_kernel(),
        StagedCall{kind, Elements::ints, symmetric.data(), local.data(), 200, 0, 8192});
    return emulator::take_mbarrier_arrivals();
  };
  EXPECT_EQ(steps(abi::Kind::alltoall), steps(abi::Kind::fcollect));
}

TEST_F(Engines, ACountTravelsApartOnlyWhereEndpointsCannotCount) {
  if (!has_endpoints()) GTEST_SKIP() << "needs endpoints";
  const Buffer<uint64_t> counter(Memory::symmetric, 2);
  counter.write({0, 0});
  Transfer t = transfer(4096, next);
  t.counter = counter.data();
  t.arrivals = 1;
  EXPECT_EQ(Moved(counted_write(false), t).fabric,
            variable("HEDDLE_HEAP_LIMIT").empty() ? 4096U : 4096U + 16);
}

TEST_F(Engines, CollectivesLetTheSwitchCombineIntegersAndWholeFloats) {
  if (variable("HEDDLE_ROUTE") != "fabric" || !has_multicast_endpoint())
    GTEST_SKIP() << "needs that endpoint";
  const auto into_switch = [&](Elements elements, size_t count) {
    const StagedCall call{abi::Kind::reducescatter, elements, local.data(), symmetric.data(), count, 0, 4096};
    return Moved(staged_block_kernel(), call, 4096).to_switch;
  };
  const uint64_t flags = into_switch(Elements::ints, 0);
  EXPECT_EQ(into_switch(Elements::ints, 256), flags + 1024 * static_cast<uint64_t>(pes));
  EXPECT_EQ(into_switch(Elements::floats, 256),
            variable("HEDDLE_DETERMINISTIC").empty() ? into_switch(Elements::ints, 256) : flags);
  EXPECT_EQ(into_switch(Elements::halves, 512), flags);
}

TEST_F(Engines, AutoTakesEndpointsFromTheThresholdOnGivenStagingUnlessItHasTheSwitch) {
  if (!has_endpoints() || !variable("HEDDLE_ROUTE").empty())
    GTEST_SKIP() << "needs nvl72 and no forced route";
  constexpr size_t kThreshold = 64 << 10;
  const Buffer<unsigned char> src(Memory::local, kThreshold);
  const Buffer<unsigned char> dst(Memory::symmetric, kThreshold * pes);
  StagedCall call{abi::Kind::fcollect, Elements::ints, dst.data(), src.data(), kThreshold, 0, 8192};
  const bool is_due = !variable("HEDDLE_FABRIC_THRESHOLD").empty() || !variable("HEDDLE_MULTICAST").empty();
  EXPECT_EQ(Moved(staged_block_kernel(), call, 8192).fabric >= kThreshold, is_due);
  EXPECT_EQ(Moved(unstaged_kernel(), call).fabric, 0U);
  call.count = kThreshold - 1;
  EXPECT_EQ(Moved(staged_block_kernel(), call, 8192).fabric, 0U);
}

TEST_F(Engines, LentMemoryOpensAForcedRouteAndElseServesWhatNeedNotWait) {
  const bool takes_loans = variable("NVSHMEM_TMA_POLICY").empty();
  const bool by_fabric = variable("HEDDLE_ROUTE") == "fabric";
  const bool is_forced = !variable("HEDDLE_ROUTE").empty();
  for (const abi::Kind kind : {abi::Kind::put, abi::Kind::get}) {
    for (const bool blocking : {true, false}) {
      for (const int shared_offset : {0, -1}) {
        const LentTransfer t{kind, abi::Scope::warp, blocking, local.data(), symmetric.data(), 4096,
                             next, shared_offset};
        const Moved moved(lending_kernel(), t, kLendingSharedBytes);
        const bool by_engine = takes_loans && (is_forced || (!blocking && shared_offset == 0));
        EXPECT_EQ(moved.fabric, by_engine && by_fabric ? 4096U : 0U);
        EXPECT_EQ(moved.bulk, by_engine && !by_fabric ? 4096U : 0U);
      }
    }
  }
  const LentTransfer sum{abi::Kind::reduce, abi::Scope::block, true, nullptr, symmetric.data(), 2048, me};
  const Moved moved(lending_sum_kernel(), sum, kLendingSharedBytes);
  EXPECT_EQ((by_fabric ? moved.fabric : moved.bulk) > 0, takes_loans && is_forced);
}

TEST_F(Engines, LentMemoryLetsAGetReturnBeforeItsData) {
  const Buffer<int> arrived(Memory::local, 1);
  symmetric.write(Bytes(64, 1));
  for (const bool blocking : {true, false}) {
    int early_returns = 0;
    for (int round = 0; round < 20; ++round) {
      local.poison();
      nvshmem_barrier_all();
      run({.threads = kLendingThreads, .shared_bytes = kLendingSharedBytes}, lending_kernel(),
          LentTransfer{abi::Kind::get, abi::Scope::thread, blocking, local.data(), symmetric.data(), 64, next,
                       0, kMostLentBytes, nullptr, arrived.data()});
      early_returns += 1 - arrived.read()[0];
    }
    EXPECT_EQ(early_returns > 0, !blocking && variable("NVSHMEM_TMA_POLICY").empty());
  }
  nvshmem_barrier_all();
}

TEST_F(Engines, AnErrorReportReachesEveryThreadOnceAndThenClears) {
  if (!has_endpoints()) GTEST_SKIP() << "only the fabric reports errors";
  // The 64th tile no longer fits the group's mbarrier.
  for (const char* rule : {"fabric,nth=1,error=9", "fabric,nth=64,error=9"}) {
    Transfer t = transfer(kTileBytes, next);
    t.repeats = 64;
    nvshmem_barrier_all();
    local.poison();
    emulator::inject(rule);
    if (me == 0) run({.threads = kThreads}, get_and_report(), t);
    emulator::inject(variable("HEDDLE_EMULATE_FAIL").c_str());
    Bytes wanted;
    for (uint32_t i = 0; me == 0 && i < kThreads; ++i) wanted.insert(wanted.end(), {1, 9, 0, 0});
    EXPECT_TRUE(holds(local, wanted)) << rule;
  }
}

}  // namespace
}  // namespace heddle::test
