#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "runtime/trace/job_clock.hpp"
#include "runtime/trace/timeline.hpp"

namespace heddle::runtime::trace {
namespace {

Event call_at(uint64_t key, int members, Nanoseconds arrival, Nanoseconds end) {
  return {{.start = arrival, .arrival = arrival, .end = end, .meeting = {key, members}}, "call"};
}

TEST(Timeline, FindsTheLastMemberInWhateverOrderThePesReport) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    const auto pes = static_cast<int>(2 + random() % 6);
    constexpr int kCalls = 20;
    const auto arrival = [&, salt = random()](int pe, int call) -> Nanoseconds {
      return call * 10000 + static_cast<Nanoseconds>((salt >> (call + pe)) % 100) * 10 + pe;
    };
    Timeline timeline(pes);
    std::vector<int> added(pes);
    std::vector<int> released(pes);
    for (int left = pes * kCalls; left > 0;) {
      const auto pe = static_cast<int>(random() % pes);
      if (added[pe] == kCalls) continue;
      const int call = added[pe]++;
      --left;
      timeline.add(pe, call_at(call % 3, pes, arrival(pe, call), call * 10000 + 5000), 0);  // keys come again
      timeline.release(0, [&](int whose, const Event& event, Wait wait) {
        const int which = released[whose]++;
        ASSERT_EQ(event.arrival, arrival(whose, which));
        ASSERT_GE(wait.pe, 0);
        for (int other = 0; other < pes; ++other) ASSERT_LE(arrival(other, which), arrival(wait.pe, which));
        ASSERT_EQ(wait.length, arrival(wait.pe, which) - event.arrival);
      });
    }
    ASSERT_EQ(released, std::vector(pes, kCalls));
  }
}

TEST(Timeline, BlamesNobodyWhileAMembersEventIsMissing) {
  Timeline timeline(3);
  timeline.add(0, call_at(7, 3, 0, 900), 10);
  timeline.add(1, call_at(7, 3, 500, 900), 10);
  std::vector<int> awaited;
  const auto take = [&](int /*pe*/, const Event& /*event*/, Wait wait) { awaited.push_back(wait.pe); };
  timeline.release(10, take);
  EXPECT_TRUE(awaited.empty());
  timeline.release(11, take);
  EXPECT_EQ(awaited, std::vector({-1, -1}));
  EXPECT_EQ(timeline.blame(), "No PE is known to have waited for another.\n");
}

TEST(Timeline, CountsTheBlocksOfAGridAsOneWait) {
  Timeline timeline(2);
  for (const uint64_t block : {0, 1, 2, 3}) {
    for (const int pe : {0, 1}) {
      Event event = call_at(block, 2, Nanoseconds{pe} * 2'000'000, 3'000'000);
      event.place = Place::kernel;
      event.call.last_block = 3;
      timeline.add(pe, event, 0);
    }
  }
  timeline.release(0, [](int /*pe*/, const Event& /*event*/, Wait /*wait*/) {});
  EXPECT_EQ(timeline.blame(),
            "The others waited 2.0 ms for PE 1, 100% of all waiting; 2.0 ms of it in call on "
            "NVSHMEM_TEAM_WORLD in a kernel.\n");
}

TEST(JobClock, FollowsAnotherHostsClockAsItDrifts) {
  std::mt19937_64 random(1);
  for (const Nanoseconds ahead : {Nanoseconds{0}, Nanoseconds{-86'400'000'000'000}, Nanoseconds{3'000'000}}) {
    const auto theirs = [&](Nanoseconds mine) { return ahead == 0 ? mine : mine + ahead + mine / 50'000; };
    JobClock clock;
    for (Nanoseconds asked = 0; asked < 60'000'000'000; asked += 100'000'000) {
      const bool is_slow = asked != 0 && random() % 2 == 0;
      const auto out = static_cast<Nanoseconds>(10'000 + random() % (is_slow ? 2'000'000 : 10'000));
      clock.note_round_trip(asked, theirs(asked + out), asked + out + 15'000);
      ASSERT_LE(std::abs(asked + clock.offset() - theirs(asked)), ahead == 0 ? 0 : 50'000) << asked;
    }
  }
}

TEST(Json, KeepsTextText) {
  EXPECT_EQ(json_string("a\"b\\\n\xc3\xa9"), "\"a\\u0022b\\u005c\\u000a\xc3\xa9\"");
}

}  // namespace
}  // namespace heddle::runtime::trace
