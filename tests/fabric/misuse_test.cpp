// Each mistake with the fabric API or with staging ends the job with words that name it.
#include "tests/support/child_job.hpp"

namespace heddle::test {
namespace {

using Texts = std::vector<std::string>;

testing::AssertionResult ends_with(const char* part, const char* mistake, Texts settings,
                                   const Texts& words) {
  settings.insert(settings.end(), {"HEDDLE_EMULATE=nvl72", "HEDDLE_TIMEOUT=20"});
  const Outcome outcome =
      run_job({.pes = 2, .command = {MISUSE_PROGRAM, part, mistake}, .environment = settings});
  return ended_with(outcome, words.empty() ? 0 : kAnyFailure, words);
}

TEST(Misuse, TheProgramSucceedsWithoutAMistake) {
  EXPECT_TRUE(ends_with("session", "", {}, {}));
  EXPECT_TRUE(ends_with("staging", "", {"HEDDLE_MAP_PEERS=off"}, {}));
}

TEST(BadArguments, ABadTargetIsNamed) {
  EXPECT_TRUE(ends_with("session", "pe", {}, {"PE 2 is out of range"}));
  EXPECT_TRUE(ends_with("session", "team", {}, {"is not a team of this PE"}));
  EXPECT_TRUE(ends_with("session", "heap", {}, {"outside the symmetric heap"}));
  EXPECT_TRUE(ends_with("session", "no_address", {}, {"is in no endpoint"}));
}

TEST(BadArguments, ABadSourceOrAlignmentIsNamed) {
  EXPECT_TRUE(ends_with("session", "shared", {}, {"is not in this block's shared memory"}));
  EXPECT_TRUE(ends_with("session", "address", {}, {"is not aligned to 16 bytes"}));
  EXPECT_TRUE(ends_with("session", "size", {}, {"not a multiple of 16 bytes"}));
}

TEST(BadArguments, ABadCounterIsNamed) {
  EXPECT_TRUE(ends_with("session", "counter", {}, {"is not aligned to 256 bytes"}));
  EXPECT_TRUE(ends_with("session", "counter_inside", {}, {"overlap"}));
}

TEST(Misuse, AnErrorReportThatNobodyTakesEndsTheJob) {
  const char* rule = "HEDDLE_EMULATE_FAIL=fabric,pe=0,error=9";
  EXPECT_TRUE(ends_with("session", "", {rule}, {"PE 0", "the fabric reported error code 9"}));
  EXPECT_TRUE(ends_with("staging", "", {rule, "HEDDLE_ROUTE=fabric"},
                        {"fcollect", "the fabric reported error code 9"}));
}

TEST(Misuse, StagingOnSomeMembersOnlyIsNamed) {
  EXPECT_TRUE(ends_with("staging", "one", {}, {"fcollect", "staging"}));
}

TEST(Misuse, ATeamWithOnlyEndpointsAsksForStaging) {
  EXPECT_TRUE(ends_with("staging", "none", {"HEDDLE_MAP_PEERS=off"}, {"fcollect", "HEDDLE_STAGING_BYTES"}));
}

TEST(BadArguments, AnAtomicThatNoEndpointTakesIsNamed) {
  EXPECT_TRUE(ends_with("word", "", {"HEDDLE_MAP_PEERS=off"}, {}));
  EXPECT_TRUE(ends_with("word", "half", {"HEDDLE_MAP_PEERS=off"}, {"reaches PE 1", "4 or 8 bytes"}));
  EXPECT_TRUE(ends_with("word", "address", {"HEDDLE_MAP_PEERS=off"}, {"is not aligned to 4 bytes"}));
}

TEST(BadArguments, UselessStagingIsNamed) {
  EXPECT_TRUE(ends_with("staging", "small", {"HEDDLE_ROUTE=bulk"}, {"at least 256 bytes"}));
  EXPECT_TRUE(ends_with("staging", "misaligned", {"HEDDLE_ROUTE=bulk"}, {"is not aligned to 16 bytes"}));
}

}  // namespace
}  // namespace heddle::test
