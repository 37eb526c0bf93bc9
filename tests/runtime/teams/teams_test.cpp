#include <algorithm>
#include <heddle/host.hpp>

#include "tests/runtime/fixture.hpp"

namespace heddle::test {
namespace {

using Teams = OwnJob;

TEST_F(Teams, PredefinedOnOneNode) {
  for (const int team : {NVSHMEM_TEAM_WORLD, NVSHMEM_TEAM_SHARED, NVSHMEMX_TEAM_NODE})
    expect_team(team, pes(0, 1, n));
  expect_team(NVSHMEMX_TEAM_SAME_MYPE_NODE, {me});
}

TEST_F(Teams, ASplitOfASplitCountsInItsParentsRanks) {
  const int count = (n + 1) / 2;
  const nvshmem_team_t backwards = split(NVSHMEM_TEAM_WORLD, n - 1, -2, count);
  expect_team(backwards, pes(n - 1, -2, count));
  if (count < 2) return;
  const nvshmem_team_t tail =
      backwards == NVSHMEM_TEAM_INVALID ? backwards : split(backwards, 1, 1, count - 1);
  nvshmem_team_destroy(backwards);
  expect_team(tail, pes(n - 3, -2, count - 1));
}

TEST_F(Teams, DifferentTriplesMakeDisjointTeamsAtOnce) {
  const int size = (n - me % 2 + 1) / 2;
  const nvshmem_team_t team = split(NVSHMEM_TEAM_WORLD, me % 2, 2, size);
  expect_team(team, pes(me % 2, 2, size));
  EXPECT_EQ(nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, me ^ 1, team), -1);
}

TEST_F(Teams, Split2dClampsAndLeavesAShortLastRow) {
  for (const int xrange : {1, 3, n + 5}) {
    nvshmem_team_t row = 0;
    nvshmem_team_t column = 0;
    ASSERT_EQ(nvshmem_team_split_2d(NVSHMEM_TEAM_WORLD, xrange, nullptr, 0, &row, nullptr, 0, &column), 0);
    std::vector<int> same_row;
    std::vector<int> same_column;
    for (int pe = 0; pe < n; ++pe) {
      if (pe / xrange == me / xrange) same_row.push_back(pe);
      if (pe % xrange == me % xrange) same_column.push_back(pe);
    }
    expect_team(row, same_row);
    expect_team(column, same_column);
  }
}

TEST_F(Teams, InitNeedsOnlyTheMembersAndTakesAnyOrder) {
  nvshmemx_team_uniqueid_t id = 0;
  ASSERT_EQ(nvshmemx_team_get_uniqueid(&id), 0);
  const auto ids = from_all(static_cast<int64_t>(id));
  EXPECT_EQ(std::ranges::count(ids, ids[me]), 1);
  std::vector<int> members = n == 1 ? std::vector{0} : pes(1, 1, n - 1);  // the id's maker stays out
  std::rotate(members.begin(), members.end() - 1, members.end());
  expect_team(join(ids[0], members), members);
}

TEST_F(Teams, AHandleIsFreeOnAllMembersAndComesBack) {
  const nvshmem_team_t alone = split(NVSHMEM_TEAM_WORLD, n - 1, 1, 1);
  const nvshmem_team_t all = split(NVSHMEM_TEAM_WORLD, 0, 1, n);
  EXPECT_NE(all, alone);
  EXPECT_EQ(from_all(all), std::vector<int64_t>(n, all));
  expect_team(all, pes(0, 1, n));

  nvshmem_team_destroy(all);
  EXPECT_EQ(nvshmem_team_my_pe(all), -1);
  EXPECT_EQ(team_on_device(all).size, 0);
  EXPECT_EQ(split(NVSHMEM_TEAM_WORLD, n - 1, -1, n), all);
  expect_team(all, pes(n - 1, -1, n));
  expect_team(alone, {n - 1});
}

TEST_F(Teams, KeepTheirConfig) {
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  config.num_contexts = 5;
  for (const long mask : {NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS, 0L}) {
    nvshmem_team_t team = 0;
    ASSERT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n, &config, mask, &team), 0);
    nvshmem_team_config_t kept{};
    nvshmem_team_get_config(team, &kept);
    EXPECT_EQ(kept.num_contexts, mask != 0 ? 5 : 0);
  }
}

TEST_F(Teams, ABadTripleOnOnePeFailsTheSplitOnAll) {
  const std::vector<std::array<int, 3>> triples = {{0, 1, n + 1}, {-1, 1, 1},      {0, 1, 0},
                                                   {0, 0, 2},     {0, INT_MAX, 3}, {0, 1, INT_MIN}};
  for (const auto& bad : triples) {
    const auto triple = me == n - 1 ? bad : std::array{0, 1, n};
    nvshmem_team_t team = 0;
    int status = 0;
    const std::string output = stderr_of([&] {
      status =
          nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, triple[0], triple[1], triple[2], nullptr, 0, &team);
    });
    EXPECT_EQ(status, NVSHMEMX_ERROR_INVALID_VALUE);
    EXPECT_EQ(team, NVSHMEM_TEAM_INVALID);
    EXPECT_EQ(times_said(output, "nvshmem_team_split_strided: start"), 1);
  }
}

TEST_F(Teams, InvalidHandlesHaveNoRanks) {
  for (const int handle : {int{NVSHMEM_TEAM_INVALID}, 77, abi::kMaxTeams, INT_MIN}) {
    EXPECT_EQ(nvshmem_team_my_pe(handle), -1);
    EXPECT_EQ(nvshmem_team_n_pes(handle), -1);
    EXPECT_EQ(nvshmem_team_translate_pe(handle, 0, NVSHMEM_TEAM_WORLD), -1);
    EXPECT_EQ(nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, 0, handle), -1);
  }
  EXPECT_EQ(nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, n, NVSHMEM_TEAM_WORLD), -1);
  nvshmem_team_t team = 0;
  EXPECT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_INVALID, 0, 1, 1, nullptr, 0, &team),
            NVSHMEMX_ERROR_INVALID_VALUE);
  nvshmem_team_destroy(NVSHMEM_TEAM_INVALID);
}

TEST_F(Teams, RunOutAtTheStatedLimit) {
  if (n != 1) GTEST_SKIP() << "all teams together take 8 GiB on each PE, so one PE shows this";
  nvshmem_team_t team = 0;
  for (int handle = NVSHMEM_TEAMS_MIN; handle < NVSHMEM_TEAMS_MIN + 1020; ++handle)
    ASSERT_EQ(split(NVSHMEM_TEAM_WORLD, 0, 1, 1), handle);
  EXPECT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &team),
            NVSHMEMX_ERROR_OUT_OF_MEMORY);
  nvshmem_team_destroy(500);
  EXPECT_EQ(split(NVSHMEM_TEAM_WORLD, 0, 1, 1), 500);
  expect_team(abi::kMaxTeams - 1, {0});
}

class Mailboxes : public OwnJob {
 protected:
  static size_t bytes_of(nvshmem_team_t team) {
    nvshmem_team_config_t config{};
    nvshmem_team_get_config(team, &config);
    return config.mailbox_bytes;
  }
  static nvshmem_team_config_t asking_for(size_t bytes) {
    nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
    config.mailbox_bytes = bytes;
    return config;
  }
  static constexpr long kMask = HEDDLE_TEAM_CONFIG_MASK_MAILBOX_BYTES;
};

TEST_F(Mailboxes, ByDefaultATeamTakes8MiBAndTheWorld64AtMost) {
  if (n > 8) GTEST_SKIP() << "larger jobs take more";
  const host::Team team = host::Team::world().split(0, 1, n);
  EXPECT_LE(bytes_of(team.handle()), 8 * kMiB);
  EXPECT_LE(bytes_of(NVSHMEM_TEAM_WORLD), 64 * kMiB);
  EXPECT_EQ(mailbox_lines(NVSHMEM_TEAM_WORLD, 31), mailbox_lines(NVSHMEM_TEAM_WORLD, 0));
  EXPECT_GE(mailbox_lines(NVSHMEM_TEAM_WORLD, 31) * 8, 16U << 10) << "16 KiB must fit one round";
}

TEST_F(Mailboxes, ATeamGetsTheMostThatAMemberAsksForAndGivesItsHandlesBack) {
  restart();  // without the teams that other tests leave
  const host::Team world = host::Team::world();
  const host::Team plain = world.split(0, 1, n);
  const size_t bytes = 3 * bytes_of(plain.handle()) + 1;
  host::Team roomy = world.split(0, 1, n, me == n - 1 ? bytes : 0);
  const host::Team next = world.split(0, 1, n);
  const int first = roomy.handle();
  EXPECT_EQ(next.handle(), first + 4);
  EXPECT_EQ(nvshmem_team_n_pes(first + 1), -1);
  EXPECT_GE(bytes_of(first), bytes);
  for (const int channel : {0, abi::kChannels - 1})
    EXPECT_GE(mailbox_lines(first, channel), 3 * mailbox_lines(plain.handle(), channel));
  expect_team(first, pes(0, 1, n));
  expect_team(next.handle(), pes(0, 1, n));

  roomy = {};
  const host::Team inside = world.split(0, 1, n);
  const host::Team too_long_for_the_gap = world.split(0, 1, n, bytes);
  const host::Team rest_of_the_gap = world.split(0, 1, n, bytes - 1);
  EXPECT_EQ(inside.handle(), first);
  EXPECT_EQ(too_long_for_the_gap.handle(), next.handle() + 1);
  EXPECT_EQ(rest_of_the_gap.handle(), first + 1);
  expect_team(rest_of_the_gap.handle(), pes(0, 1, n));
}

TEST_F(Mailboxes, TheConfigCountsOnlyUnderItsMask) {
  const nvshmem_team_config_t config = asking_for(24 * kMiB);
  nvshmem_team_t plain = 0;
  nvshmem_team_t roomy = 0;
  ASSERT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n, &config, 0, &plain), 0);
  ASSERT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n, &config, kMask, &roomy), 0);
  EXPECT_LT(bytes_of(plain), config.mailbox_bytes);
  EXPECT_GE(bytes_of(roomy), config.mailbox_bytes);
  EXPECT_GT(mailbox_lines(roomy, 0), 2 * mailbox_lines(plain, 0));

  nvshmem_team_t row = 0;
  nvshmem_team_t column = 0;
  ASSERT_EQ(nvshmem_team_split_2d(NVSHMEM_TEAM_WORLD, n, &config, 0, &row, &config, kMask, &column), 0);
  EXPECT_EQ(bytes_of(row), bytes_of(plain));
  EXPECT_EQ(bytes_of(column), bytes_of(roomy));
}

TEST_F(Mailboxes, Over1GiBOnOnePeIsRefusedOnAll) {
  for (const size_t bytes : {1024 * kMiB + 1, SIZE_MAX}) {
    const nvshmem_team_config_t config = asking_for(me == n - 1 ? bytes : 0);
    nvshmem_team_t team = 0;
    int status = 0;
    const std::string output = stderr_of(
        [&] { status = nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n, &config, kMask, &team); });
    EXPECT_EQ(status, NVSHMEMX_ERROR_INVALID_VALUE);
    EXPECT_EQ(team, NVSHMEM_TEAM_INVALID);
    EXPECT_EQ(times_said(output, "is too large. Ask for 1G at most"), 1);
  }
}

}  // namespace
}  // namespace heddle::test
