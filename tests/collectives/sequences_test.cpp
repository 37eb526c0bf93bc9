// Calls that follow each other closely, with one PE behind the others.
#include <nvshmem_host.h>

#include "tests/collectives/driver/probes.hpp"
#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

/// The shortest list in which each of `cases` directly follows each, itself too.
std::vector<Case> every_ordered_pair(const std::vector<Case>& cases) {
  std::vector<Case> list;
  for (size_t a = 0; a < cases.size(); ++a) {
    list.push_back(cases[a]);
    for (size_t b = a + 1; b < cases.size(); ++b) append(list, {cases[a], cases[b]});
  }
  list.push_back(cases[0]);
  return list;
}

std::vector<Case> skewed(std::vector<Case> cases) {
  Random random(seed());
  for (Case& c : cases) {
    c.root = static_cast<int>(random.below(c.team.size()));
    c.late_rank = static_cast<int>(random.below(c.team.size()));
    c.delay_us = 5 + random.below(60);
  }
  return cases;
}

TEST(Reuse, TheListHoldsEveryOrderedPair) {
  const std::vector<Case> list = every_ordered_pair({{.count = 0}, {.count = 1}, {.count = 2}, {.count = 3}});
  unsigned pairs = 0;
  for (size_t i = 1; i < list.size(); ++i) pairs |= 1U << (list[i - 1].count * 4 + list[i].count);
  EXPECT_EQ(pairs, 0xffffU);
}

TEST(Reuse, EveryOrderedPairInOneKernel) {
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::blocks}) {
    if (form == Form::blocks && !full()) continue;
    std::vector<Case> calls = every_call({.form = form, .threads = form == Form::warp ? 11U : 35U});
    calls.push_back(
        {.kind = Kind::alltoallv, .form = form, .count = 20, .type = Type::u16, .threads = calls[0].threads});
    EXPECT_TRUE(passes(skewed(every_ordered_pair(calls))));
  }
}

TEST(Reuse, EveryOrderedPairOnAStream) {
  std::vector<Case> calls;
  for (const Kind kind : kAllKinds) calls.push_back(sized({.kind = kind, .form = Form::stream}, Size::small));
  if (full()) calls = every_call({.form = Form::stream});
  EXPECT_TRUE(passes(skewed(every_ordered_pair(calls))));
}

TEST(Reuse, EveryOrderedPairOfForms) {
  std::vector<Case> forms;
  for (const Form form : kAllForms) forms.push_back({.form = form});
  std::vector<Case> cases = every_ordered_pair(forms);
  Random random(seed());
  for (Case& c : cases) c = random.pick(every_call(c));
  EXPECT_TRUE(passes(skewed(cases)));
}

// Every step poisons its destination just before its call, with no barrier in between.
TEST(LateDestination, OnlyTheCallersHasToBeReady) {
  for (const Form form : {Form::host, Form::stream, Form::block}) {
    std::vector<Case> cases = every_call({.form = form, .delay_us = 5000});
    for (size_t i = 0; i < cases.size(); ++i)
      cases[i].late_rank = nvshmem_n_pes() - 1 - static_cast<int>(i) % 2;
    EXPECT_TRUE(passes(cases));
  }
}

TEST(StaleFlags, EqualPayloadsRepeated) {
  for (const Form form : kGroupForms) {
    std::vector<Case> cases;
    for (Case c : every_call({.form = form, .late_rank = 1, .delay_us = 20, .threads = 33})) {
      const Case fresh = c;
      c.input = [](int rank, size_t index, uint64_t) {
        return from_double(Type::f32, static_cast<double>(rank + index % 9));
      };
      append(cases, {c, c, c, c, fresh});
    }
    EXPECT_TRUE(passes(cases));
  }
}

TEST(StaleFlags, LargeSmallLarge) {
  std::vector<Case> cases;
  for (const Form form : kGroupForms) {
    for (const Kind kind : kDataKinds) {
      // An odd and an even number of rounds between the long messages, so that both buffers are tried.
      for (const Size size : {Size::medium, Size::small, Size::medium, Size::small, Size::small, Size::medium,
                              Size::large, Size::small, Size::large, Size::medium}) {
        cases.push_back(sized({.kind = kind, .form = form, .threads = 33}, size));
      }
    }
  }
  EXPECT_TRUE(passes(skewed(cases)));
}

TEST(StaleFlags, RunOfBroadcastsPastAStalledPe) {
  for (const Form form : kGroupForms) {
    std::vector<Case> cases(full() ? 1000 : 70,
                            {.kind = Kind::broadcast, .form = form, .count = 3, .threads = 33});
    for (const size_t stall : {0, 33}) {
      cases[stall].late_rank = nvshmem_n_pes() - 1;
      cases[stall].delay_us = 20000;
    }
    EXPECT_TRUE(passes(cases));
  }
}

// Runs first in a job whose HEDDLE_FIRST_EPOCH lies just under a power of two.
TEST(Wrap, EpochsPassAPowerOfTwo) {
  const auto first = static_cast<uint32_t>(number("HEDDLE_FIRST_EPOCH", 0));
  if (first == 0) GTEST_SKIP() << "needs HEDDLE_FIRST_EPOCH";
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    const TestTeam team = TestTeam::world().duplicate();
    ASSERT_EQ(snapshot(team.handle()).epoch, first);
    std::vector<Case> cases = every_call({.form = form, .team = team});
    append(cases, every_call({.form = form, .team = team}));
    ASSERT_TRUE(passes(skewed(cases)));
    EXPECT_LT(snapshot(team.handle()).epoch & 0xffff, first & 0xffff) << "the epoch did not wrap";
  }
}

// A long message leaves its flags in lines that the short ones after it do not touch. The same call then
// comes again when the flag's epoch bits are about to repeat, and must not take those lines for new.
TEST(Wrap, OldFlagsInUnusedLines) {
  const uint32_t period = snapshot(NVSHMEM_TEAM_WORLD).epoch_mask + 1;
  const bool slow = emulated() || !variable("HEDDLE_DOMAINS").empty();
  if (period > 64 && slow) GTEST_SKIP() << "takes too long here unless HEDDLE_FLAG_BITS is small";
  for (const Kind kind : kDataKinds) {
    if (period > 64 && kind != Kind::reduce) continue;
    const Case base{
        .kind = kind, .form = Form::warp, .channel = 1, .late_rank = nvshmem_n_pes() - 1, .threads = 5};
    Case message = base;
    message.count = 12;
    message.root = base.late_rank;
    Case filler = base;
    filler.kind = Kind::sync;
    filler.count = 0;
    filler.late_rank = kNobody;
    std::vector<Case> cases{message};
    // Scrubs take rounds too, so several distances are tried.
    for (uint32_t gap = period > 64 ? period - 5 : 0; gap < period; ++gap) {
      filler.calls = gap;
      append(cases, {filler, message});
    }
    EXPECT_TRUE(passes(cases));
  }
}

}  // namespace
}  // namespace heddle::test
