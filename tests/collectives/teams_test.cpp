// Which PEs, blocks and channels take part. The driver also checks that PEs outside a team stay untouched.
#include <nvshmem_host.h>

#include <heddle/host.hpp>

#include <algorithm>
#include <numeric>

#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/collectives/payloads.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

/// Every call at every scope, rooted at the last member.
testing::AssertionResult serves(const TestTeam& team) {
  std::vector<Case> cases;
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    append(cases, every_call({.form = form,
                              .team = team,
                              .root = team.size() - 1,
                              .late_rank = 0,
                              .delay_us = 20,
                              .threads = 33}));
  }
  return passes(cases);
}

/// `length` random calls like `base`, one after the other.
std::vector<Case> random_calls(const Case& base, int length, Random& random) {
  const std::vector<Case> calls = every_call(base);
  std::vector<Case> cases;
  for (int i = 0; i < length; ++i) {
    cases.push_back(random.pick(calls));
    cases.back().root = static_cast<int>(random.below(base.team.size()));
    cases.back().late_rank = static_cast<int>(random.below(2 * base.team.size()));
  }
  return cases;
}

TEST(Teams, InALargeOneLanesShareTheMembersOfAShortMessage) {
  const TestTeam world = TestTeam::world();
  const int pes = world.size();
  if (pes <= abi::kSmallTeam) GTEST_SKIP() << "needs more than 8 PEs";
  std::vector<int> irregular(pes);
  std::iota(irregular.begin(), irregular.end(), 0);
  std::swap(irregular[0], irregular[pes / 2]);
  const std::vector<TestTeam> teams{world, world.split(pes - 1, -1, pes), TestTeam::of(irregular)};
  Random random(seed());
  Random own(seed() + 1 + world.rank());  // members differ in how many lanes share
  for (int batch = 0; batch < (full() && pes < 32 ? 24 : 8); ++batch) {
    const Form form = batch % 2 == 0 ? Form::block : Form::warp;
    const unsigned threads = own.pick(std::array{32U, 45U, 64U, 128U});
    const TestTeam& team = random.pick(teams);
    std::vector<Case> cases;
    for (const Kind kind : kDataKinds) {
      // The job's limit sends the longer ones in two shots.
      const size_t most = kind == Kind::reduce || kind == Kind::broadcast ? 16 * pes : 24;
      cases.push_back({.kind = kind,
                       .form = form,
                       .count = random.below((most >> random.below(4)) + 2),
                       .type = random.pick(kCoreTypes),
                       .team = team,
                       .root = static_cast<int>(random.below(pes)),
                       .src_offset = random.below(3),
                       .in_place = kind != Kind::alltoall && random.one_in(2),
                       .threads = threads});
    }
    ASSERT_TRUE(passes(cases)) << "batch " << batch;
  }
}

// Beyond 8 members a thread loads in batches, and the last may have any length.
TEST(Teams, InALargeOneALongSumTakesEveryMemberInRankOrder) {
  const TestTeam world = TestTeam::world();
  if (world.size() <= abi::kSmallTeam) GTEST_SKIP() << "needs more than 8 PEs";
  if (!sums_in_rank_order()) GTEST_SKIP() << "the switch adds in its own order";
  for (int members = abi::kSmallTeam + 1; members <= std::min(world.size(), 16); ++members) {
    const TestTeam team =
        members % 2 == 0 ? world.split(0, 1, members) : world.split(world.size() - 1, -1, members);
    std::vector<Case> cases;
    for (const Type type : {Type::f32, Type::bf16}) {
      const Input input = [type](int rank, size_t index, uint64_t round) {
        return rounding_input(type, noise(rank, index, round));
      };
      for (const Kind kind : {Kind::reduce, Kind::reducescatter}) {
        Case c = sized(
            {.kind = kind, .form = Form::warp, .type = type, .team = team, .input = input, .threads = 32},
            Size::large);
        c.count += 8 - c.count % 8;  // aligns every member's block
        cases.push_back(c);
      }
    }
    ASSERT_TRUE(passes(cases)) << members << " members";
  }
}

TEST(Teams, OddPes) {
  if (nvshmem_n_pes() < 2) GTEST_SKIP() << "needs 2 PEs";
  EXPECT_TRUE(serves(TestTeam::world().split(1, 2, nvshmem_n_pes() / 2)));
}

TEST(Teams, OneMember) { EXPECT_TRUE(serves(TestTeam::world().split(nvshmem_n_pes() - 1, 1, 1))); }

TEST(Teams, ThreeMembersAndASplitOfThem) {
  if (nvshmem_n_pes() < 3) GTEST_SKIP() << "needs 3 PEs";
  const int stride = nvshmem_n_pes() >= 5 ? 2 : 1;
  const TestTeam three = TestTeam::world().split(nvshmem_n_pes() - 1 - 2 * stride, stride, 3);
  EXPECT_TRUE(serves(three));
  EXPECT_TRUE(serves(three.split(0, 2, 2)));
}

TEST(Teams, MembersInAnyOrder) {
  if (nvshmem_n_pes() < 2) GTEST_SKIP() << "needs 2 PEs";
  std::vector<int> pes = TestTeam::world().pes();
  std::reverse(pes.begin(), pes.end());
  if (pes.size() > 2) std::swap(pes[0], pes[1]);
  EXPECT_TRUE(serves(TestTeam::of(pes)));
}

TEST(Teams, OverlappingTeamsAtOnce) {
  const int pes = nvshmem_n_pes();
  const TestTeam world = TestTeam::world();
  const TestTeam teams[] = {world, world.duplicate(), world.split(0, 2, (pes + 1) / 2),
                            world.split(pes / 3, 1, pes - pes / 3)};
  Random random(seed());
  std::vector<Case> cases;
  int block = 0;
  for (const TestTeam& team : teams)
    append(cases, random_calls({.team = team, .threads = 33, .first_block = block++}, 25, random));
  EXPECT_TRUE(passes(cases));
}

// The new team gets the old one's memory, and makes the same calls with the same flags.
TEST(Teams, DestroyedAndMadeAgain) {
  for (const int left_out : {0, 0, 1, 0}) {
    const int size = std::max(nvshmem_n_pes() - left_out, 1);
    const TestTeam team = TestTeam::world().split(0, 1, size);
    const Case reduce{.count = 9, .team = team, .late_rank = size - 1, .delay_us = 2000};
    EXPECT_TRUE(passes({reduce}));
    EXPECT_TRUE(
        passes({{.kind = Kind::fcollect, .team = team, .channel = 7, .late_rank = 0, .delay_us = 2000}}));
  }
}

TEST(ManyTeams, CollectivesFrom128BlocksOnChannelsOfOneTeam) {
  Random random(seed());
  std::vector<Case> cases;
  for (int block = 0; block < 128; ++block) {
    const Case base{.form = Form::warp, .channel = 2 * block + block % 2, .threads = 2, .first_block = block};
    append(cases, random_calls(base, full() ? 4 : 1, random));
  }
  EXPECT_TRUE(passes(cases));
}

TEST(ManyTeams, CollectivesFromBlocksWithATeamEach) {
  Random random(seed());
  std::vector<Case> cases;
  for (int block = 0; block < (full() ? 128 : 6); ++block) {
    const Case base{
        .form = Form::warp, .team = TestTeam::world().duplicate(), .threads = 2, .first_block = block};
    append(cases, random_calls(base, 2, random));
  }
  EXPECT_TRUE(passes(cases));
}

// Small enough for 72 PEs on two cores.
TEST(Route, EveryCollectiveOnTheExpectedOne) {
  const std::string expected = variable("HEDDLE_TEST_ROUTE");
  if (expected.empty() || nvshmem_n_pes() < 2) GTEST_SKIP() << "needs HEDDLE_TEST_ROUTE and 2 PEs";
  const TestTeam team = TestTeam::world().duplicate();
  std::vector<Case> cases = every_call({.team = team, .root = team.size() - 1, .threads = 8});
  append(cases, {sized({.form = Form::stream, .team = team}, Size::large),
                 {.kind = Kind::alltoallv, .count = 5, .type = Type::u16, .team = team, .threads = 8},
                 sized({.kind = Kind::broadcast, .team = team, .threads = 8}, Size::large)});
  ASSERT_TRUE(passes(cases));
  constexpr std::array kRoutes{"peer", "multimem", "fabric", "bulk", "network"};
  EXPECT_EQ(kRoutes.at(static_cast<size_t>(host::last_call(team.handle()).route)),
            expected == "multimem" && team.size() == 2 ? "peer" : expected);
}

TEST(GridWide, LargeMessagesAreSpreadOverTheBlocks) {
  const TestTeam team = TestTeam::world().duplicate();  // the driver's own barriers leave it alone
  for (const Form form : {Form::whole_grid, Form::stream}) {
    for (const Kind kind : kDataKinds) {
      Case c{.kind = kind,
             .form = form,
             .team = team,
             .root = nvshmem_n_pes() / 2,
             .dst_offset = 1,
             .src_offset = 5,
             .in_place = form == Form::stream,
             .late_rank = 0};
      c.count = count_for_blocks(c, 3);
      ASSERT_TRUE(passes(
          {c,
           {.kind = Kind::fcollect, .form = form, .team = team, .channel = form == Form::stream ? 0 : 1},
           c}));
      const abi::Call call = host::last_call(team.handle());
      if (form == Form::whole_grid && call.algorithm == abi::Algorithm::direct &&
          call.route != abi::Route::network) {
        EXPECT_EQ(call.last_block, 2) << describe(c);
      }
    }
  }
}

TEST(GridWide, SubsetsOfOneGridAtOnce) {
  Random random(seed());
  std::vector<Case> cases;
  // Blocks 0 and 3 take no part. The last subset has fewer channels left than blocks.
  for (const auto& [first_block, blocks, channel] : {std::array{1, 2, 0}, {4, 1, 2}, {5, 3, 254}}) {
    Case base{.form = Form::blocks,
              .channel = channel,
              .threads = 20,
              .first_block = first_block,
              .blocks = blocks};
    append(cases, random_calls(base, 8, random));
    base.kind = random.pick(kDataKinds);
    base.count = count_for_blocks(base, blocks);
    cases.push_back(base);
  }
  EXPECT_TRUE(passes(cases));
}

}  // namespace
}  // namespace heddle::test
