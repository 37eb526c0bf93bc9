// What a fabric::Session moves, on whichever engine the job has.
#include "tests/fabric/session_fixture.hpp"

namespace heddle::test {
namespace {

using abi::Operator;

std::string describe(const ReduceForm& form) {
  return std::string(form.arithmetic.type) + ", operator " +
         std::to_string(static_cast<int>(form.arithmetic.op));
}

/// `chosen` where `mask` selects the element, and `others` elsewhere.
Bytes blend(uint16_t mask, uint32_t element_bytes, const Bytes& chosen, Bytes others) {
  for (size_t i = 0; i < chosen.size(); ++i) {
    if ((mask >> (i % 16 / element_bytes) & 1) != 0) others[i] = chosen[i];
  }
  return others;
}

TEST_F(Session, PutsAndGetsForEveryGroupAndIssuer) {
  for (const Arrangement& arrangement : arrangements()) {
    for (const uint32_t bytes : {0U, 16U, 1616U, kTileBytes}) {
      SCOPED_TRACE(std::string(arrangement.name) + ", bytes " + std::to_string(bytes));
      load({}, pattern(me, bytes));
      step(arrangement.put, transfer(bytes, next));
      EXPECT_TRUE(holds(symmetric, pattern(previous, bytes)));

      load(pattern(me, bytes), {});
      step(arrangement.get, transfer(bytes, next));
      EXPECT_TRUE(holds(local, pattern(next, bytes)));
    }
  }
}

TEST_F(Session, APutAcrossATeamReachesItsMembersOnly) {
  nvshmem_team_t evens = NVSHMEM_TEAM_INVALID;
  ASSERT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 2, (pes + 1) / 2, nullptr, 0, &evens), 0);
  for (const bool world : {true, false}) {
    load({}, pattern(me, 1616));
    Transfer t = transfer(1616);
    t.team = world ? NVSHMEM_TEAM_WORLD : evens;
    step(arrangements()[1].put, t, me == 0);
    EXPECT_TRUE(holds(symmetric, world || me % 2 == 0 ? pattern(0, 1616) : Bytes{}));
  }
  if (evens != NVSHMEM_TEAM_INVALID) nvshmem_team_destroy(evens);
}

TEST_F(Session, AMaskedPutLeavesEachTargetsOtherElements) {
  constexpr uint32_t kBytes = 272;
  Random random(seed());
  for (const MaskedPut& put : masked_puts()) {
    for (const uint64_t mask :
         {uint64_t{0}, uint64_t{0xffff}, uint64_t{0x8001}, random.next(), random.next()}) {
      for (const bool everyone : {false, true}) {
        Transfer t = transfer(kBytes, everyone ? kEveryMember : next);
        t.mask = static_cast<uint16_t>(mask);
        load(pattern(pes + me, kBytes), pattern(me, kBytes));
        step(put.kernel, t, !everyone || me == 0);
        const Bytes sent = pattern(everyone ? 0 : previous, kBytes);
        EXPECT_TRUE(holds(symmetric, blend(t.mask, put.element_bytes, sent, pattern(pes + me, kBytes))))
            << "mask " << t.mask << " on elements of " << put.element_bytes;
      }
    }
  }
}

TEST_F(Session, ReductionsFromAllPesAtOnceCombine) {
  constexpr uint32_t kBytes = 272;
  for (const ReduceForm& form : reduce_forms()) {
    if (form.reduce == nullptr) continue;
    const Arithmetic& a = form.arithmetic;
    for (const int target : {0, kEveryMember}) {
      load(a.of(pes, kBytes), a.of(me, kBytes));
      step(form.reduce, transfer(kBytes, target));
      const bool reached = target == kEveryMember || target == me;
      EXPECT_TRUE(holds(symmetric, a.over(a.op, reached ? 0 : pes, pes + 1, kBytes))) << describe(form);
    }
  }
}

TEST_F(Session, AMaskedReductionLeavesTheOtherElements) {
  constexpr uint32_t kBytes = 272;
  for (const ReduceForm& form : reduce_forms()) {
    if (form.masked == nullptr) continue;
    const Arithmetic& a = form.arithmetic;
    Transfer t = transfer(kBytes);
    t.mask = 0x9a56;
    load(a.of(pes, kBytes), a.of(me, kBytes));
    step(form.masked, t);
    EXPECT_TRUE(holds(symmetric,
                      blend(t.mask, form.element_bytes, a.over(a.op, 0, pes + 1, kBytes), a.of(pes, kBytes))))
        << describe(form);
  }
}

TEST_F(Session, PullReduceCombinesEveryMemberInWholeAndShortWarps) {
  constexpr uint32_t kBytes = 1968;
  for (const ReduceForm& form : reduce_forms()) {
    if (form.pull == nullptr) continue;
    const Arithmetic& a = form.arithmetic;
    load(a.of(me, kBytes), {});
    step(form.pull, transfer(kBytes));
    EXPECT_TRUE(holds(local, a.over(a.op, 0, pes, kBytes))) << describe(form);
  }
}

TEST_F(Session, PullReduceAppliesAFunctorInRankOrder) {
  constexpr size_t kCount = 400;
  std::vector<uint32_t> wanted = operands<uint32_t>(0, kCount);
  for (int pe = 1; pe < pes; ++pe) {
    for (size_t i = 0; i < kCount; ++i) wanted[i] = 3 * wanted[i] + operand<uint32_t>(pe, i);
  }
  load(bytes_of(operands<uint32_t>(me, kCount)), {});
  step(pull_with_functor(), transfer(4 * kCount));
  EXPECT_TRUE(holds(local, bytes_of(wanted)));
}

TEST_F(Session, PullReduceSumsNarrowFloatsInFloat) {
  std::vector<__nv_bfloat16> mine(512);
  for (size_t i = 0; i < mine.size(); ++i) mine[i] = static_cast<int>(i) % pes == me ? 256.0F : 1.0F;
  load(bytes_of(mine), {});
  step(pull_bf16_sum(true), transfer(1024));
  EXPECT_TRUE(holds(local, bytes_of(std::vector<__nv_bfloat16>(512, 255.0F + static_cast<float>(pes)))));

  load(bytes_of(operands<__nv_bfloat16>(me, 512)), {});
  step(pull_bf16_sum(false), transfer(1024));
  EXPECT_TRUE(holds(local, bytes_of(combined_over<__nv_bfloat16>(Operator::sum, 0, pes, 512))));
}

TEST_F(Session, CountedWritesAreThereOnceTheirCountIs) {
  constexpr uint32_t kBytes = 4112;
  const Arithmetic sums = arithmetic<uint32_t>("uint32", Operator::sum);
  const Buffer<uint64_t> counter(Memory::symmetric, 2);
  const auto write = [&](bool sum, int target, bool sends, uint32_t arrivals, const Bytes& wanted) {
    Transfer t = transfer(kBytes, target);
    t.counter = counter.data();
    t.arrivals = arrivals;
    t.repeats = sends ? 1 : 0;
    counter.write({0, 77});
    load(sums.of(pes, kBytes), sums.of(me, kBytes));
    step(counted_write(sum), t);
    EXPECT_TRUE(holds(local, wanted));
    EXPECT_EQ(counter.read(), (std::vector<uint64_t>{uint64_t{arrivals} * kBytes, 77}));
  };
  write(false, next, true, 1, sums.of(previous, kBytes));
  write(false, kEveryMember, me == 0, 1, sums.of(0, kBytes));
  write(true, kEveryMember, true, pes, sums.over(sums.op, 0, pes + 1, kBytes));
}

TEST_F(Session, AGroupsFenceCoversAllItsThreads) {
  if (nvshmem_ptr(symmetric.data(), next) == nullptr) GTEST_SKIP() << "needs a mapped peer for the flag";
  const Buffer<uint64_t> flag(Memory::symmetric, 1);
  Transfer t = transfer(1616, next);
  t.counter = flag.data();
  for (int round = 0; round < 5; ++round) {
    flag.write({0});
    load({}, pattern(me + round, t.bytes));
    step(put_with_group_fences(), t);
    EXPECT_TRUE(holds(local, pattern(previous + round, t.bytes)));
  }
}

TEST_F(Session, OnePhaseTakesMoreThanAnMbarrierCounts) {
  const Arithmetic sums = arithmetic<int32_t>("int32", Operator::sum);
  Transfer t = transfer(kTileBytes, next);
  t.repeats = 70;  // 64 tiles are 2^20 bytes
  load(sums.of(me, kTileBytes), {});
  step(repeated_get(), t, me == 0);
  EXPECT_TRUE(me != 0 || holds(local, sums.of(next, kTileBytes)));
  local.poison();
  step(repeated_pull(), t, me == 0, 64);
  EXPECT_TRUE(me != 0 || holds(local, sums.over(sums.op, 0, pes, kTileBytes)));

  t.repeats = 1030;  // 1024 tiles are 2^20 times 16 bytes
  load(Bytes(kTileBytes), bytes_of(std::vector<int32_t>(kTileBytes / 4, 1)));
  step(repeated_sum(), t, me == 0);
  EXPECT_TRUE(holds(symmetric, bytes_of(std::vector<int32_t>(kTileBytes / 4, previous == 0 ? 1030 : 0))));
}

TEST_F(Session, OneBufferCarriesNewDataEveryRound) {
  Transfer t = transfer(64, next);
  t.repeats = kTileBytes / 64;
  load({}, pattern(me, kTileBytes));
  step(stream_through_one_buffer(), t);
  EXPECT_TRUE(holds(symmetric, pattern(previous, kTileBytes)));
}

}  // namespace
}  // namespace heddle::test
