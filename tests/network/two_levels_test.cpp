// Collectives on teams of every shape across the domains that HEDDLE_DOMAINS names.
#include <nvshmem_host.h>

#include <algorithm>
#include <heddle/abi/collectives.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "tests/network/kernels.hpp"
#include "tests/network/loopback.hpp"
#include "tests/streams/trial.hpp"
#include "tests/support/data.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

const std::vector<Kind> kKinds = {Kind::reduce, Kind::reducescatter, Kind::reduce_to_root, Kind::broadcast,
                                  Kind::fcollect};

bool has_blocks(Kind kind) { return !abi::row_of(kind).has_one_message(); }

int domain_of(int pe) {
  std::istringstream sizes(variable("HEDDLE_DOMAINS"));
  int domain = 0;
  for (std::string size; std::getline(sizes, size, ',') && (pe -= std::stoi(size)) >= 0;) ++domain;
  return domain;
}

int domains_of(const std::vector<int>& pes) {
  std::set<int> domains;
  for (const int pe : pes) domains.insert(domain_of(pe));
  return static_cast<int>(domains.size());
}

/// Some PEs of two domains at least, in order or not.
std::vector<int> random_members(Random& random, bool in_order) {
  std::vector<int> pes;
  while (domains_of(pes) < 2) {
    pes = TestTeam::world().pes();
    std::erase_if(pes, [&](int /*pe*/) { return random.one_in(4); });
  }
  // A rotation parts one domain into two runs, and each swap makes more.
  if (!in_order) std::ranges::rotate(pes, pes.begin() + static_cast<ptrdiff_t>(random.below(pes.size())));
  while (!in_order && random.one_in(2))
    std::swap(pes[random.below(pes.size())], pes[random.below(pes.size())]);
  return pes;
}

void run(const Trial& trial) {
  trial.enqueue(nullptr);
  check(cudaStreamSynchronize(nullptr), "a collective");
}

void check_random_teams(const std::vector<Kind>& kinds, size_t most_elements) {
  Random random(seed());
  for (int turn = 0; turn < (full() ? 40 : 8); ++turn) {
    const TestTeam team = TestTeam::of(random_members(random, turn % 2 == 0));
    for (const Kind kind : kinds) {
      Recipe r{.kind = kind,
               .type = random.pick(std::array{Type::f32, Type::bf16, Type::f64, Type::i8, Type::u32}),
               .team = team};
      r.rounds = is_floating(r.type);
      r.count = random.below((most_elements >> random.below(8)) / (has_blocks(kind) ? team.size() : 1));
      r.root = static_cast<int>(random.below(team.size()));
      r.offset = random.one_in(2) ? 0 : random.below(5);
      r.in_place = kind != Kind::alltoall && random.one_in(3);
      if (random.one_in(4)) r.dst_memory = r.src_memory = Memory::local;
      const Trial trial(r);
      run(trial);
      ASSERT_TRUE(trial.verify()) << "on PEs " << testing::PrintToString(team.pes());
    }
  }
}

TEST(TwoLevels, RandomTeamsGiveTheBitsOfRankOrder) { check_random_teams(kKinds, 40'000); }

/// With HEDDLE_FLAG_BITS=3, a round's flag comes again after so many.
constexpr int kRoundsInTurn = 8;

/// Rounds on a channel that nothing else takes.
class Shots : public testing::Test {
 protected:
  void sum(uint32_t own) {
    source_.write({own});
    world.reduce(result.data(), source_.data(), 1, host::Reduction::sum(), on_channel_);
    check(cudaStreamSynchronize(nullptr), "a sum");
  }
  void meet() {
    world.barrier(on_channel_);
    check(cudaStreamSynchronize(nullptr), "a barrier");
  }
  void hold_back(int rank) const {
    if (world.rank() == rank) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }

  const host::Team world = host::Team::world();
  const Buffer<uint32_t> result{Memory::symmetric, 1};

 private:
  const Buffer<uint32_t> source_{Memory::symmetric, 1};
  const host::OnStream on_channel_{nullptr, 5};
};

TEST_F(Shots, RandomTeamsGiveTheBitsOfRankOrder) {
  std::vector<Kind> kinds = kKinds;
  kinds.push_back(Kind::alltoall);
  check_random_teams(kinds, 2048);
}

TEST_F(Shots, MultiplyTheSourceOfAPremultipliedSum) {
  const Buffer<float> values(Memory::local, 1);
  values.write({3});
  world.reduce(values.data(), values.data(), 1, host::Reduction::premultiplied_sum(2), cudaStream_t{});
  EXPECT_EQ(values.read()[0], 6.0F * static_cast<float>(world.size()));
}

TEST_F(Shots, TakeNoOldFlagAfterATurnOfMeetings) {
  for (uint32_t turn = 1; turn <= 3; ++turn) {
    hold_back(0);
    sum(turn);
    EXPECT_EQ(result.read()[0], turn * world.size());
    for (int round = 1; round < kRoundsInTurn; ++round) meet();
  }
}

TEST_F(Shots, LeaveNoOldFlagForAMeeting) {
  const Buffer<uint32_t> arrived(Memory::symmetric, 1);
  for (uint32_t turn = 1; turn <= 3; ++turn) {
    hold_back(0);
    arrived.write({turn});
    meet();
    EXPECT_EQ(nvshmem_uint32_g(arrived.data(), 0), turn);
    for (int round = 1; round < kRoundsInTurn; ++round) sum(0);
  }
}

TEST(TwoLevels, OneBlockTakesSeveralBatchesOfPieces) {
  constexpr size_t kBytes = (9 << 20) + 4096;
  constexpr size_t kPeriod = 1021;
  const host::Team team = host::Team::world();
  const auto pes = static_cast<size_t>(team.size());
  const size_t each = kBytes / sizeof(uint32_t) / pes;
  const auto row = [](size_t first, size_t count, size_t times, size_t plus) {
    std::vector<uint32_t> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = (first + i) % kPeriod * times + plus;
    return values;
  };
  const Buffer<uint32_t> values(Memory::symmetric, each * pes);
  const Buffer<uint32_t> block(Memory::symmetric, each);
  const host::OnStream one_block{nullptr, 0, 1};
  values.write(row(0, values.size(), 1, team.rank()));
  team.reducescatter(block.data(), values.data(), each, host::Reduction::sum(), one_block);
  team.reduce(values.data(), values.data(), values.size(), host::Reduction::sum(), one_block);
  check(cudaStreamSynchronize(nullptr), "the collectives");
  EXPECT_TRUE(block.read() == row(each * team.rank(), each, pes, pes * (pes - 1) / 2));
  EXPECT_TRUE(values.read() == row(0, values.size(), pes, pes * (pes - 1) / 2));
}

TEST(TwoLevels, NoThreadSendsASumThatAnotherHasYetToWrite) {
  // A pair gathers its operands, and of this many each warp sums a part that the first one sends.
  const TestTeam pair = TestTeam::world().split(0, nvshmem_n_pes() - 1, 2);
  const Buffer<uint32_t> src(Memory::symmetric, 10007);
  const Buffer<uint32_t> dst(Memory::symmetric, src.size());
  if (pair.rank() < 0) return;
  for (const uint32_t slow : {33U, 66U}) {
    src.write(std::vector(src.size(), slow));
    sum_with_a_slow_thread(pair.handle(), dst.data(), src.data(), src.size(), slow);
    check(cudaStreamSynchronize(nullptr), "a sum");
    EXPECT_TRUE(dst.read() == std::vector(src.size(), slow * 2)) << "thread " << slow;
  }
}

TEST(TwoLevels, AMemberThatHasArrivedNeedNotWaitForOthersToPass) {
  const Buffer<uint64_t> passed(Memory::symmetric, 1);
  for (int busy = 0; busy < nvshmem_n_pes(); ++busy) {
    passed.write({0});
    nvshmem_barrier_all();
    pass_a_busy_member(passed.data(), busy);
    EXPECT_EQ(passed.read()[0], nvshmem_my_pe() == busy ? nvshmem_n_pes() - 1 : 0);
  }
}

/// Of one call, flags, receipts and TCP's headers included.
double messages_on_loopback(const TestTeam& team, Kind kind, Type type, int root) {
  constexpr size_t kBytes = 1 << 20;
  const Buffer<char> src(Memory::symmetric, kBytes);
  const Buffer<char> dst(Memory::symmetric, kBytes);
  const int64_t bytes = loopback_bytes_of([&] {
    if (team.rank() < 0) return;
    const size_t count = kBytes / size_of(type) / (has_blocks(kind) ? team.size() : 1);
    const bool copies = kind == Kind::broadcast || kind == Kind::fcollect;
    host::calls::collective("the counted call",
                            {kind,
                             team.handle(),
                             dst.data(),
                             src.data(),
                             count,
                             type,
                             size_of(type),
                             {copies ? Operator::none : Operator::sum},
                             root},
                            {nullptr});
    check(cudaStreamSynchronize(nullptr), "a collective");
  });
  return static_cast<double>(bytes) / kBytes;
}

TEST(Loopback, AMessageEntersEachOtherDomainOnceAndASumTwice) {
  if (variable("HEDDLE_TEST_OWN_NAMESPACE").empty()) GTEST_SKIP() << "needs a network of its own";
  constexpr double kWithFlags = 1.1;
  Random random(seed());
  for (int turn = 0; turn < (full() ? 12 : 3); ++turn) {
    // Only integers may be added out of rank order.
    const bool in_order = turn % 2 == 0;
    const TestTeam team = turn == 0 ? TestTeam::world() : TestTeam::of(random_members(random, in_order));
    const int others = domains_of(team.pes()) - 1;
    for (const Kind kind : kKinds) {
      const double counted = messages_on_loopback(team, kind, in_order ? Type::f32 : Type::i32,
                                                  static_cast<int>(random.below(team.size())));
      const int least = kind == Kind::reduce ? 2 * others : others;
      const int most = least + (kind == Kind::reducescatter || kind == Kind::reduce_to_root ? 1 : 0);
      SCOPED_TRACE(testing::Message()
                   << abi::row_of(kind).name << " on PEs " << testing::PrintToString(team.pes()));
      EXPECT_GE(counted, 0.99 * least);  // blocks are rounded down
      EXPECT_LE(counted, kWithFlags * most);
    }
  }
}

}  // namespace
}  // namespace heddle::test
