// What every plan of a stream collective must hold to, whatever the call and the machine.
#include "host/streams/plan.hpp"

#include <gtest/gtest.h>

#include <random>

#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {
namespace {

using abi::Algorithm;
using abi::Kind;

Circumstances random_circumstances(std::mt19937_64& random) {
  const auto up_to = [&](int bits) { return random() % (uint64_t{1} << random() % (bits + 1)); };
  constexpr Kind kKinds[] = {Kind::alltoall, Kind::broadcast,     Kind::fcollect,
                             Kind::reduce,   Kind::reducescatter, Kind::reduce_to_root};
  Circumstances c{};
  c.first_rows = static_cast<uint32_t>(abi::kLeastRows + up_to(10));
  c.stream_rows = static_cast<uint32_t>(abi::kLeastRows + up_to(8));
  c.most_blocks = static_cast<uint32_t>(1 + up_to(7));
  c.most_threads = static_cast<uint32_t>(256 * (1 + up_to(9)));
  c.message = {kKinds[random() % std::size(kKinds)], abi::Scope::stream, up_to(40),
               static_cast<uint32_t>(1 + up_to(10)),
               c.first_rows + (c.most_blocks - 1) * (c.stream_rows - 1)};
  for (uint32_t* limit : {&c.tuning.mailbox[3], &c.tuning.one_shot[3], &c.tuning.two_shot[3], &c.tuning.pull})
    *limit = static_cast<uint32_t>(up_to(30));
  c.lines_serve = random() % 4 != 0;
  c.needs_scratch = random() % 2 != 0;
  c.on_switch = random() % 2 != 0;
  c.pull_serves = !c.needs_scratch && c.message.kind == Kind::reduce && c.message.members <= 8;
  c.scratch_bytes = c.most_blocks * (c.message.members + up_to(10)) * abi::kCellBytes;
  return c;
}

TEST(Plan, CoversTheMessageWithinTheCallsShare) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200'000; ++round) {
    const Circumstances c = random_circumstances(random);
    const Plan plan = plan_for(c);
    const bool by_lines = plan.algorithm == Algorithm::one_shot || plan.algorithm == Algorithm::two_shot;
    ASSERT_TRUE(plan.blocks >= 1 && plan.blocks <= c.most_blocks) << round;
    ASSERT_TRUE(plan.threads >= 32 && plan.threads % 32 == 0 && plan.threads <= runtime::kStreamThreads)
        << round;
    ASSERT_LE(plan.blocks * plan.threads, c.most_threads) << round;
    ASSERT_GE(plan.blocks * plan.part_bytes, c.message.bytes) << round;
    ASSERT_TRUE(plan.blocks == 1 || (plan.blocks - 1) * plan.part_bytes < c.message.bytes)
        << "an idle block, " << round;
    ASSERT_EQ(plan.part_bytes % abi::kCellBytes, 0U) << round;
    ASSERT_TRUE(!c.on_switch || plan.algorithm != Algorithm::direct || plan.blocks <= 16) << round;
    ASSERT_TRUE(c.lines_serve || !by_lines) << round;
    ASSERT_TRUE(c.pull_serves || plan.algorithm != Algorithm::pull) << round;
    ASSERT_EQ(plan.algorithm == Algorithm::through_scratch, c.needs_scratch && !by_lines) << round;
    ASSERT_LE(uint64_t{plan.blocks} * plan.scratch_bytes, c.scratch_bytes) << round;
    if (plan.algorithm == Algorithm::through_scratch) {
      ASSERT_GE(plan.scratch_bytes, 16 * c.message.members) << "a pack for each member, " << round;
    }
  }
}

TEST(Plan, TwoCallsOnTeamsOtherThanTheWorldMayAlwaysRunSideBySide) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 20'000; ++round) {
    Circumstances c = random_circumstances(random);
    const uint32_t places = round % 2 == 0 ? UINT32_MAX : static_cast<uint32_t>(1 + random() % 70);
    const runtime::StreamShare share{c.most_blocks, c.most_threads, places, 0, {}};
    c.most_blocks = most_blocks_within(share, false);
    // Any call may wait beside an earlier one that hands on at once.
    float largest = 0;
    float beside = 0;
    for (int shift = 0; shift < 30; ++shift) {
      c.message.bytes = uint64_t{1} << shift;
      const Plan plan = plan_for(c);
      const Footprint footprint = footprint_of(plan, share, false);
      largest = std::max(largest, footprint.room);
      if (footprint.hands_on_at_once) beside = std::max(beside, footprint.room);
    }
    ASSERT_LE(largest + beside, kMostRoom) << round;
  }
}

TEST(Plan, ACallOnEachMultiprocessorOfACappedPeLeavesNoRoom) {
  const runtime::StreamShare quarter_of_a_gpu{256, 32 * 512, 16, 0, {}};
  EXPECT_GT(footprint_of({Algorithm::direct, 32, 512, 0, 0}, quarter_of_a_gpu, true).room, kMostRoom);
  EXPECT_EQ(most_blocks_within(quarter_of_a_gpu, false), 14U);
}

}  // namespace
}  // namespace heddle::host
