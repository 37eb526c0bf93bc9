// A channel that stays open: the split barrier, the mailbox, and collectives of values.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <algorithm>
#include <cstring>

#include "tests/channel/channel_kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {
namespace {

using abi::Scope;

/// Calls `test(holder, team, random)` at each scope, on a wide and a narrow channel, and on a reversed team.
template <class Test>
void for_each_holder(uint32_t steps, Test test) {
  static Random random(seed());
  const TestTeam world = TestTeam::world();
  const TestTeam reversed = world.split(world.size() - 1, -1, world.size());
  for (const Scope scope : {Scope::thread, Scope::warp, Scope::block}) {
    for (const bool narrow : {false, true}) {
      const TestTeam& team = random.one_in(2) ? reversed : world;
      const uint64_t warp = narrow ? 32 : 2 + random.below(30);
      const uint64_t threads =
          scope == Scope::thread ? 1 : (scope == Scope::warp ? warp : 33 + random.below(64));
      const Holder holder{scope,
                          static_cast<uint32_t>(threads),
                          team.handle(),
                          static_cast<int>(narrow ? 32 + random.below(224) : random.below(32)),
                          static_cast<int>(random.below(team.size())),
                          static_cast<uint32_t>(random.below(1 << 20)),
                          steps};
      SCOPED_TRACE(testing::Message() << threads << " threads on channel " << holder.channel << " of team "
                                      << holder.team << ", rank " << holder.late_rank << " late");
      test(holder, team, random);
    }
  }
}

/// Compares the `count` values in `seen` with `expected(index)`.
template <class Expected>
testing::AssertionResult holds(const void* seen, size_t count, Expected expected) {
  constexpr size_t kSize = sizeof expected(0);
  std::vector<char> bytes(count * kSize);
  download(bytes.data(), seen, bytes.size());
  for (size_t i = 0; i < count; ++i) {
    const auto value = expected(i);
    if (std::memcmp(&bytes[i * kSize], static_cast<const void*>(&value), kSize) != 0)
      return testing::AssertionFailure() << "value " << i << " of " << count << " is wrong";
  }
  return testing::AssertionSuccess();
}

int behind(const TestTeam& team, size_t steps) {
  return static_cast<int>((team.rank() + team.size() - steps % team.size()) % team.size());
}

void expect_words_of_previous(const Holder& h, const TestTeam& team, const Buffer<uint64_t>& seen) {
  EXPECT_TRUE(holds(seen.data(), seen.size(), [&](size_t i) {
    return noise(behind(team, 1), i % h.threads, h.first_step + i / h.threads);
  }));
}

void expect_puts_published(uint32_t lone_ranks) {
  for_each_holder(32, [&](const Holder& h, const TestTeam& team, Random& /*random*/) {
    const Buffer<uint64_t> inbox(Memory::symmetric, h.steps * h.threads);
    const Buffer<uint64_t> seen(Memory::local, inbox.size());
    put_and_meet(h, lone_ranks, inbox.data(), seen.data());
    expect_words_of_previous(h, team, seen);
  });
}

TEST(SplitBarrier, PublishesPuts) { expect_puts_published(0); }

TEST(SplitBarrier, PairsWithALoneBarrier) { expect_puts_published(0x55555555); }

TEST(SplitBarrier, AWaitGivesUpInAllThreadsAndSucceedsLater) {
  for_each_holder(1, [](const Holder& h, const TestTeam& team, Random& /*random*/) {
    const Buffer<uint64_t> gave_up(Memory::symmetric, 1);
    gave_up.write({0});
    const Buffer<uint64_t> inbox(Memory::symmetric, h.threads);  // also a barrier after that zero
    const Buffer<uint64_t> seen(Memory::local, h.threads);
    const Buffer<uint32_t> successes(Memory::local, h.threads);
    give_up_and_wait_again(h, gave_up.data(), inbox.data(), seen.data(), successes.data());
    EXPECT_EQ(successes.read(), std::vector<uint32_t>(h.threads, 0));
    expect_words_of_previous(h, team, seen);
  });
}

/// All that a narrow channel holds, to reach its last line; of a wide one, a few for each thread.
uint32_t count_for(const Holder& h, uint32_t lines_each, Random& random) {
  const uint32_t capacity = lines_of_mailbox(h.team, h.channel) / lines_each;
  return h.channel >= 32 ? capacity : std::min<uint32_t>(capacity, 1 + random.below(3 * h.threads));
}

TEST(Mailbox, ValuesOfSeveralLinesGoRoundARing) {
  for_each_holder(full() ? 200 : 24, [](const Holder& h, const TestTeam& team, Random& random) {
    const uint32_t count = count_for(h, 5, random);
    const Buffer<FortyBytes> seen(Memory::local, h.steps * count);
    pass_round_the_ring(h, count, seen.data());
    EXPECT_TRUE(holds(seen.data(), seen.size(), [&](size_t i) {
      return FortyBytes::of(behind(team, i / count + 1), i % count, h.first_step);
    }));
  });
}

TEST(Mailbox, WhatIsSentToAllIsReceivedAndReducedInRankOrder) {
  for_each_holder(10, [](const Holder& h, const TestTeam& team, Random& random) {
    const uint32_t count = count_for(h, 1, random);
    const Buffer<TwoWords> totals(Memory::local, h.steps * count);
    const Buffer<TwoWords> heard(Memory::local, totals.size() * team.size());
    send_to_all(h, count, heard.data(), totals.data());
    EXPECT_TRUE(holds(heard.data(), heard.size(), [&](size_t i) {
      return TwoWords::of(i / count % team.size(), i % count, h.first_step + i / count / team.size());
    }));
    EXPECT_TRUE(holds(totals.data(), totals.size(), [&](size_t i) {
      return combined<TwoWords>(team.size(), i % count, h.first_step + i / count);
    }));
  });
}

template <class T>
void expect_values_exchanged(const Holder& h, int members) {
  const size_t rows = 2 + members;
  const size_t count = h.steps * rows * h.threads;
  const GuardedBytes seen(Memory::local, count * sizeof(T));
  exchange_values(h, seen.data());
  EXPECT_TRUE(holds(seen.data(), count, [&](size_t i) {
    const size_t thread = i % h.threads;
    const size_t row = i / h.threads % rows;
    const size_t step = i / h.threads / rows;
    const uint64_t first_call = h.first_step + 3 * step;
    if (row == 0) return combined<T>(members, thread, first_call);
    return row == 1 ? T::of(step % members, thread, first_call + 1) : T::of(row - 2, thread, first_call + 2);
  }));
}

TEST(Values, OfAnyTypeAreReducedBroadcastAndGathered) {
  for_each_holder(3, [](const Holder& h, const TestTeam& team, Random& /*random*/) {
    if (h.scope == Scope::thread) expect_values_exchanged<Constructed>(h, team.size());
    if (h.scope == Scope::warp) expect_values_exchanged<ThreeBytes>(h, team.size());
    if (h.scope == Scope::block) expect_values_exchanged<FortyBytes>(h, team.size());
  });
}

TEST(Values, OfMoreThreadsThanTheMailboxHoldsTakeSeveralRounds) {
  constexpr int kNarrow = 255;
  const TestTeam team = TestTeam::world().duplicate();
  const uint32_t capacity = lines_of_mailbox(team.handle(), kNarrow) / 5;
  expect_values_exchanged<FortyBytes>({Scope::block, 2 * capacity + 3, team.handle(), kNarrow, 0, 7, 2},
                                      team.size());
}

}  // namespace
}  // namespace heddle::test
