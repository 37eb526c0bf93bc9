// Every misuse of a fused operation ends the job with a message that names it.
#include "tests/support/child_job.hpp"

namespace heddle::test {
namespace {

Outcome make(const std::string& mistake, const std::string& setting = "HEDDLE_TIMEOUT=20") {
  return run_job({2, {MISTAKES, "--gtest_filter=Mistake." + mistake}, {setting}});
}

void expect_named(const std::string& mistake, const std::string& text) {
  EXPECT_TRUE(ended_with(make(mistake), kAnyFailure, {text})) << mistake;
}

TEST(FusedErrors, OfExperts) {
  EXPECT_TRUE(ended_with(make("None"), 0));
  expect_named("OverCapacity", "this PE's experts get 8 rows, and its capacity is 5. Nothing was written.");
  expect_named("UnknownExpert", "token 1 names expert 4. Pass one from 0 to 3");
  expect_named("RepeatedExpert", "names expert 1 more than max_tokens times");
  expect_named("OutOfTurn", "out of turn: tokens must be sent next");
  expect_named("OtherTurn", "Make the same calls on all members");
  expect_named("ManyTokens", "dispatch: it has 3 tokens. Pass from 0 to max_tokens, which is 2.");
  expect_named("ManyTokensInKernel", "it has 3 tokens. Pass from 0 to max_tokens, which is 2.");
  expect_named("NoCounts", "a buffer is null");
  expect_named("ShortWarp", "the block has 48 threads");
  expect_named("OddShape", "hidden is 136. Pass a multiple of 128");
  expect_named("UnlikeShapes", "Give all members one shape");
  EXPECT_TRUE(ended_with(make("NoDispatch", "HEDDLE_TIMEOUT=2"), kAnyFailure,
                         {"dispatch or combine for PE 1 to send"}));
}

TEST(FusedErrors, OfExpertsAcrossDomains) {
  if (HAS_NETWORK == 0) GTEST_SKIP() << "built without UCX";
  const Outcome outcome =
      run_job({2,
               {MISTAKES, "--gtest_filter=Mistake.NoNetworkRoute"},
               {"HEDDLE_TIMEOUT=20", "HEDDLE_DOMAINS=1,1", "UCX_TLS=tcp", "UCX_NET_DEVICES=lo"}});
  EXPECT_TRUE(ended_with(outcome, kAnyFailure, {"Add heddle::route::network"}));
}

TEST(FusedErrors, OfNormsAndGrids) {
  expect_named("LongRow", "hidden is 16385. Pass from 1 to 16384.");
  expect_named("UnlikeRows", "op=sum and norm");
  expect_named("SharedArrays", "overlap");
  expect_named("UnknownToken", "token 2 is not among the 2 that there are");
  expect_named("EmptyRowInKernel", "hidden is 0");
  EXPECT_TRUE(ended_with(make("SmallMailbox", "HEDDLE_WORLD_MAILBOX=0"), kAnyFailure, {"mailbox"}));
}

}  // namespace
}  // namespace heddle::test
