// Single values, atomics, waits and tests.
#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <set>

#include "tests/api/fixture.hpp"

namespace heddle::test {
namespace {

using Words = Ring;

TEST_F(Words, ValuesAndAtomicsFromTheHostAndKernels) {
  std::vector<int64_t> expected;
  const auto add = [&](int times, std::initializer_list<int64_t> steps) {
    for (int i = 0; i < times; ++i) expected.insert(expected.end(), steps);
  };
  add(4, {100, 77});
  add(2, {-5, 12});
  add(2, {-5, 12, -7, -6, 10, 10, 0x2e, 0x0a, 0x4b, 0x44});
  for (const Scope scope : {Scope::thread, Scope::host}) {
    const Zeros<int64_t> word(2);
    EXPECT_EQ(run_word_script(scope, word.data(), next), expected);
    nvshmem_barrier_all();
    EXPECT_EQ(word.read(), (std::vector<int64_t>{0x44, 77}));
    EXPECT_TRUE(word.guards_intact());
  }
}

TEST_F(Words, EveryTicketIsDrawnOnce) {
  constexpr uint32_t kThreads = 96;
  const Zeros<uint64_t> counter;
  const Zeros<uint64_t> all(size_t{kThreads + 1} * pes);
  std::vector<uint64_t> mine = draw_tickets(counter.data(), kThreads);
  mine.push_back(nvshmem_uint64_atomic_fetch_inc(counter.data(), 0));
  nvshmem_uint64_put(all.data() + me * mine.size(), mine.data(), mine.size(), 0);
  nvshmem_barrier_all();
  if (me != 0) return;
  std::vector<uint64_t> tickets = all.read();
  std::vector<uint64_t> expected(tickets.size());
  std::ranges::sort(tickets);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(tickets, expected);
}

TEST_F(Words, ALockGuardsGetAndPut) {
  const int rounds = emulated() ? 20 : 500;
  const Zeros<int> lock;
  const Zeros<int> total;
  add_under_lock(lock.data(), total.data(), rounds);
  nvshmem_barrier_all();
  EXPECT_EQ(nvshmem_int_g(total.data(), 0), rounds * pes);
}

template <class T>
bool holds(T value, int compare, T wanted) {
  const bool results[] = {value == wanted, value != wanted, value > wanted,
                          value <= wanted, value < wanted,  value >= wanted};
  return results[compare];
}

template <class T>
void verify_random_verdicts() {
  using Limits = std::numeric_limits<T>;
  const std::array<T, 4> choices{Limits::min(), 0, 1, Limits::max()};
  const Zeros<T> variables(kWatched);
  const Buffer<T> wanted(Memory::local, kWatched);
  const Buffer<int> status(Memory::local, kWatched);
  Random random(seed());
  for (int round = 0; round < 72; ++round) {
    const int compare = round % 6;
    const bool each = random.one_in(2);
    const uint64_t excluded_of_three = random.below(4);
    std::vector<T> values;
    std::vector<T> targets;
    std::vector<int> excluded;
    std::vector<size_t> met;
    for (size_t i = 0; i < kWatched; ++i) {
      values.push_back(random.pick(choices));
      targets.push_back(random.pick(choices));
      excluded.push_back(random.below(3) < excluded_of_three ? -1 : 0);
      if (excluded[i] == 0 && holds(values[i], compare, targets[each ? i : 0])) met.push_back(i);
    }
    variables.write(values);
    wanted.write(targets);
    status.write(excluded);
    const Verdict v = judge(variables.data(), excluded_of_three == 0 ? nullptr : status.data(), compare,
                            wanted.data(), each);

    SCOPED_TRACE(round);
    EXPECT_EQ(v.first != 0, holds(values[0], compare, targets[0]));
    EXPECT_EQ(v.all != 0, std::ssize(met) == std::ranges::count(excluded, 0));
    ASSERT_TRUE(v.some == met.size() && v.waited_some == met.size());
    EXPECT_TRUE(std::equal(met.begin(), met.end(), v.indices));
    for (const size_t any : {v.any, v.waited_any}) {
      EXPECT_TRUE(met.empty() ? any == SIZE_MAX : std::ranges::count(met, any) == 1);
    }
  }
}

TEST_F(Words, TestsAndWaitsMatchAReference) {
  verify_random_verdicts<short>();
  verify_random_verdicts<uint64_t>();
}

TEST_F(Words, AnyPassesOverNoVariableForEver) {
  const Zeros<short> variables(kWatched);
  std::set<size_t> chosen;
  for (int round = 0; round < 1000 && chosen.size() < kWatched; ++round) {
    chosen.insert(judge(variables.data(), nullptr, NVSHMEM_CMP_EQ, variables.data(), false).any);
  }
  EXPECT_EQ(chosen.size(), kWatched);
}

TEST_F(Words, AFlagAfterAFenceImpliesTheData) {
  if (pes == 1) GTEST_SKIP() << "needs a peer";
  const Zeros<int> flags(pes);
  const Zeros<int> data(pes);
  EXPECT_EQ(missing_behind_flags(flags.data(), data.data()), 0U);
}

}  // namespace
}  // namespace heddle::test
