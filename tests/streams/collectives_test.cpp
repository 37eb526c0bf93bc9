// The collectives of the host's C++ API.
#include <cuda_fp8.h>

#include <deque>
#include <numeric>

#include "tests/streams/trial.hpp"
#include "tests/support/data.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

using host::Reduction;

constexpr Kind kKinds[] = {Kind::reduce,   Kind::reducescatter, Kind::reduce_to_root, Kind::broadcast,
                           Kind::fcollect, Kind::alltoall,      Kind::alltoalls};
constexpr Memory kMemories[] = {Memory::symmetric, Memory::local};

testing::AssertionResult gives_result(const Recipe& recipe) {
  const Stream stream;
  const Trial trial(recipe);
  trial.enqueue(stream.get());
  stream.wait();
  return trial.verify();
}

bool has_small_limits() { return !variable("HEDDLE_PULL_LIMIT").empty(); }

/// Bytes that lie past every limit.
size_t large_bytes() { return has_small_limits() ? 20 << 10 : (emulated() ? 300 << 10 : 3 << 20); }

Recipe random_recipe(Random& random, const TestTeam& team) {
  Recipe r{.kind = random.pick(kKinds), .team = team};
  r.type = random.one_in(2) ? random.pick(std::array{Type::f32, Type::bf16, Type::f16})
                            : static_cast<Type>(1 + random.below(static_cast<int>(Type::other) - 1));
  if (random.one_in(2)) {
    using enum Operator;
    r.op = is_floating(r.type) ? random.pick(std::array{prod, min, max, average, premultiplied_sum})
                               : random.pick(std::array{prod, min, max, average, bit_and, bit_or, bit_xor});
  }
  const bool one_message =
      r.kind == Kind::reduce || r.kind == Kind::reduce_to_root || r.kind == Kind::broadcast;
  const size_t most = large_bytes() / (one_message ? 1 : team.size()) / size_of(r.type);
  r.count = random.below((most >> random.below(14)) + 2);
  if (random.one_in(2)) r.count = r.count / 16 * 16;
  r.offset = random.one_in(2) ? 0 : random.below(5);
  r.root = static_cast<int>(random.below(team.size()));
  r.dst_memory = random.pick(kMemories);
  r.src_memory = random.pick(kMemories);
  r.in_place = r.kind != Kind::alltoall && r.kind != Kind::alltoalls && random.one_in(4);
  if (r.kind == Kind::alltoalls) {
    r.dst_stride = static_cast<ptrdiff_t>(1 + random.below(3));
    r.src_stride = static_cast<ptrdiff_t>(1 + random.below(3));
  }
  if (random.one_in(3)) r.channel = static_cast<int>(random.below(host::OnStream::kChannels));
  if (random.one_in(3)) r.max_blocks = static_cast<int>(1 + random.below(5));
  return r;
}

TEST(HostCollectives, RandomCallsMatchTheReference) {
  const TestTeam world = TestTeam::world();
  const int pes = world.size();
  const std::vector<TestTeam> teams{world, world, world.split(pes - 1, -1, pes),
                                    world.split(0, 2, (pes + 1) / 2)};
  Random random(seed());
  for (int call = 0; call < (full() || !emulated() ? 300 : 100); ++call)
    ASSERT_TRUE(gives_result(random_recipe(random, random.pick(teams)))) << "call " << call;
}

TEST(HostCollectives, ShortCallsOfLargeTeamsMatchTheReference) {
  const TestTeam world = TestTeam::world();
  const int pes = world.size();
  if (pes <= 12) GTEST_SKIP() << "needs more than 12 PEs";
  std::vector<int> irregular(pes);
  std::iota(irregular.begin(), irregular.end(), 0);
  std::swap(irregular[0], irregular[pes / 2]);
  const std::vector<TestTeam> teams{world, world.split(pes - 1, -1, pes), TestTeam::of(irregular)};
  for (const Kind kind : {Kind::reduce, Kind::reducescatter, Kind::reduce_to_root})
    ASSERT_TRUE(gives_result({.kind = kind, .count = 24, .root = pes - 1, .rounds = true}));
  ASSERT_TRUE(gives_result({.count = 200, .team = teams.back(), .rounds = true})) << "in two shots";
  Random random(seed());
  for (int call = 0; call < (full() && pes < 32 ? 200 : 50); ++call) {
    Recipe r = random_recipe(random, random.pick(teams));
    // The job's limit sends the longer ones in two shots.
    const size_t most = r.kind == Kind::reduce || r.kind == Kind::broadcast ? 160 * pes : 320;
    r.count = random.below((most >> random.below(6)) / size_of(r.type) + 2);
    r.rounds = is_floating(r.type) && r.op == Operator::sum;
    ASSERT_TRUE(gives_result(r)) << "call " << call;
  }
}

TEST(HostCollectives, LargeCallsTakeAnyMemoryOnEitherSide) {
  const int pes = TestTeam::world().size();
  for (const Kind kind : kKinds) {
    for (const Memory dst : kMemories) {
      for (const Memory src : kMemories) {
        const bool one_message =
            kind == Kind::reduce || kind == Kind::reduce_to_root || kind == Kind::broadcast;
        const size_t count = large_bytes() / 4 / (one_message ? 1 : pes) + 3;
        ASSERT_TRUE(gives_result(
            {.kind = kind, .count = count, .root = pes - 1, .dst_memory = dst, .src_memory = src}));
      }
    }
  }
}

TEST(HostCollectives, WholePacksInOrdinaryMemoryComeOutRightAtEverySize) {
  const size_t pes = TestTeam::world().size();
  int turn = 0;
  for (const Kind kind : {Kind::reduce, Kind::reducescatter, Kind::fcollect, Kind::alltoall}) {
    // At 7, rank 1 has aligned buffers, and rank 0 not even whole words.
    for (const size_t offset : {0, 7}) {
      for (size_t bytes = large_bytes(); bytes > large_bytes() / 64; bytes /= 3, ++turn) {
        ASSERT_TRUE(gives_result({.kind = kind,
                                  .count = (bytes / (kind == Kind::reduce ? 1 : pes) / 16 + 1) * 8,
                                  .type = Type::bf16,
                                  .dst_memory = Memory::local,
                                  .src_memory = Memory::local,
                                  .offset = offset,
                                  .in_place = kind != Kind::alltoall && turn % 3 == 1,
                                  .max_blocks = turn % 2 == 0 ? 2 : host::OnStream::kChannels}));
      }
    }
  }
}

/// Only rank 1 has aligned buffers, so it runs ahead while the others still read.
TEST(HostCollectives, ACallLeavesTheScratchToTheNext) {
  std::deque<Trial> trials;
  const Stream stream;
  for (int i = 0; i < 12; ++i) {
    trials.emplace_back(Recipe{.kind = std::array{Kind::fcollect, Kind::reduce, Kind::alltoall}[i % 3],
                               .count = large_bytes() / 4 / (i % 3 == 1 ? 1 : 2),
                               .dst_memory = Memory::local,
                               .src_memory = Memory::local,
                               .offset = 3,
                               .max_blocks = 1});
  }
  for (const Trial& trial : trials) trial.enqueue(stream.get());
  stream.wait();
  for (const Trial& trial : trials) EXPECT_TRUE(trial.verify());
}

TEST(HostCollectives, EveryTypeAveragesAndEveryFloatPremultiplies) {
  for (auto number = static_cast<int>(Type::i8); number < static_cast<int>(Type::other); ++number) {
    const auto type = static_cast<Type>(number);
    for (const size_t count : {size_t{37}, std::min<size_t>(large_bytes(), 80 << 10) / size_of(type)}) {
      ASSERT_TRUE(gives_result({.count = count, .type = type, .op = Operator::average}));
      if (!is_floating(type)) continue;
      ASSERT_TRUE(gives_result({.count = count, .type = type, .op = Operator::premultiplied_sum}));
    }
  }
}

TEST(HostCollectives, SumsPullUpToTheirLimit) {
  const TestTeam team = TestTeam::world().duplicate();
  const bool on_peers = variable("HEDDLE_ROUTE").empty() && variable("HEDDLE_DOMAINS").empty() &&
                        host::Buffer<int>(1).multicast(host::Team::world()) == nullptr;
  if (!has_small_limits() || !on_peers || team.size() > 5)
    GTEST_SKIP() << "needs a few mapped PEs and small limits";
  const auto algorithm_of = [&](Recipe recipe) {
    recipe.team = team;
    EXPECT_TRUE(gives_result(recipe));
    return host::last_call(team.handle()).algorithm;
  };
  const size_t most = (8 << 10) / (team.size() - 1) / 16 * 4;
  EXPECT_EQ(algorithm_of({.count = 32}), abi::Algorithm::one_shot);
  EXPECT_EQ(algorithm_of({.count = most}), abi::Algorithm::pull);
  EXPECT_NE(algorithm_of({.count = most + 4}), abi::Algorithm::pull);
  EXPECT_NE(algorithm_of({.count = most, .in_place = true}), abi::Algorithm::pull);
  EXPECT_EQ(algorithm_of({.count = 4096}), abi::Algorithm::direct);
  EXPECT_EQ(algorithm_of({.count = 4096, .src_memory = Memory::local}), abi::Algorithm::through_scratch);
}

TEST(HostCollectives, ACallKeepsToItsBlocks) {
  const TestTeam team = TestTeam::world().duplicate();
  // Over the network, a block takes 256 KiB at least.
  const size_t bytes = variable("HEDDLE_DOMAINS").empty() ? large_bytes() : 768 << 10;
  for (const int blocks : {1, 2}) {
    ASSERT_TRUE(gives_result({.count = bytes / 4, .team = team, .max_blocks = blocks}));
    EXPECT_EQ(host::last_call(team.handle()).last_block + 1, blocks);
  }
}

template <class Count>
void expect_alltoallv(Memory memory, size_t longest, uint64_t round) {
  const auto world = host::Team::world();
  const int pes = world.size();
  const auto count = [&](int from, int to) {
    return noise(from, to, round) % 3 == 0 ? 0 : noise(from, to, round) % longest;
  };
  std::vector<Count> sent(pes);
  std::vector<Count> received(pes);
  std::vector<Count> starts(pes);
  std::vector<uint16_t> source;
  std::vector<uint16_t> expected;
  for (int other = 0; other < pes; ++other) {
    sent[other] = static_cast<Count>(count(world.rank(), other));
    received[other] = static_cast<Count>(count(other, world.rank()));
    starts[other] = static_cast<Count>(expected.size());
    for (Count i = 0; i < sent[other]; ++i) source.push_back(noise(world.rank(), i, other));
    for (Count i = 0; i < received[other]; ++i) expected.push_back(noise(other, i, world.rank()));
  }
  const size_t capacity = longest * pes;
  expected.resize(capacity, kPoison * 0x101);
  const Buffer<uint16_t> dst(memory, capacity);
  const Buffer<uint16_t> src(Memory::local, capacity);
  const Buffer<Count> counts(Memory::local, pes);
  const Buffer<Count> found_counts(Memory::local, pes);
  const Buffer<Count> found_starts(Memory::local, pes);
  src.write(source);
  counts.write(sent);
  const Stream stream;
  world.alltoallv(dst.data(), capacity, src.data(),
                  Splits<Count>{counts.data(), nullptr, found_counts.data(), found_starts.data()},
                  stream.get());
  stream.wait();
  EXPECT_TRUE(dst.read() == expected && dst.guards_intact());
  EXPECT_EQ(found_counts.read(), received);
  EXPECT_EQ(found_starts.read(), starts);
}

TEST(HostCollectives, AlltoallvPacksBlocksOfAnySize) {
  for (const Memory memory : kMemories) {
    expect_alltoallv<int32_t>(memory, 1, seed());
    expect_alltoallv<int32_t>(memory, 50, seed());
    expect_alltoallv<uint64_t>(memory, large_bytes(), seed() + 1);
  }
}

TEST(HostCollectives, AlltoallvTakesASymmetricSourceFarSmallerThanItsDestination) {
  const auto world = host::Team::world();
  const int pes = world.size();
  constexpr size_t kCapacity = size_t{1} << 28;  // no room in the heap for that from each member
  const Buffer<char> src(Memory::symmetric, pes);
  const Buffer<int> counts(Memory::local, pes);
  char* dst = nullptr;
  check(cudaMalloc(&dst, kCapacity), "cudaMalloc");
  src.write(std::vector<char>(pes, static_cast<char>(world.rank())));
  counts.write(std::vector<int>(pes, 1));
  const Stream stream;
  world.alltoallv(dst, kCapacity, src.data(), Splits<int>{counts.data()}, stream.get());
  stream.wait();
  std::vector<char> found(pes);
  download(found.data(), dst, pes);
  check(cudaFree(dst), "cudaFree");
  for (int other = 0; other < pes; ++other) EXPECT_EQ(found[other], other);
}

TEST(HostCollectives, EachMemberOfTeamPassesItsArgumentsOn) {
  const auto world = host::Team::world();
  const int pes = world.size();
  const int me = world.rank();
  const int last = pes - 1;
  const Stream stream;
  const Buffer<int> src(Memory::local, 2 * pes);
  const Buffer<int> dst(Memory::local, 3 * pes);
  std::vector<int> mine(src.size());
  std::iota(mine.begin(), mine.end(), 100 * me);
  src.write(mine);
  const auto result_at = [&](int index) {
    stream.wait();
    return dst.read()[index];
  };

  world.reduce(dst.data(), src.data(), 2, Reduction::max(), stream.get());
  EXPECT_EQ(result_at(1), 100 * last + 1);
  world.reduce_to_root(me == last ? dst.data() : nullptr, src.data(), 2, last, Reduction::min(),
                       stream.get());
  EXPECT_EQ(result_at(1), me == last ? 1 : 100 * last + 1);
  world.reducescatter(dst.data(), src.data(), 2, Reduction::average(), stream.get());
  EXPECT_EQ(result_at(1), 50 * last + 2 * me + 1);
  world.broadcast<void>(dst.data(), src.data(), sizeof(int), last, stream.get());
  EXPECT_EQ(result_at(0), 100 * last);
  world.fcollect(dst.data(), src.data(), 2, stream.get());
  EXPECT_EQ(result_at(2 * last + 1), 100 * last + 1);
  world.alltoall(dst.data(), src.data(), 2, stream.get());
  EXPECT_EQ(result_at(2 * last), 100 * last + 2 * me);
  world.alltoalls(dst.data(), src.data(), 3, 2, 1, stream.get());
  EXPECT_EQ(result_at(3 * last), 100 * last + 2 * me);

  const Buffer<__nv_fp8_e4m3> narrow(Memory::local, 1);
  narrow.write({__nv_fp8_e4m3(0.5F)});
  world.reduce(narrow.data(), narrow.data(), 1, Reduction::premultiplied_sum(2), stream.get());
  world.sync(stream.get());
  EXPECT_EQ((stream.wait(), host::last_call(world.handle()).kind), Kind::sync);
  world.barrier(stream.get());
  EXPECT_EQ((stream.wait(), host::last_call(world.handle()).kind), Kind::barrier);
  EXPECT_EQ(static_cast<float>(narrow.read()[0]), static_cast<float>(pes));
}

TEST(HostCollectives, BadArgumentsThrowByNameAndLeaveTheTeamUsable) {
  const auto world = host::Team::world();
  const Buffer<int> ints(Memory::local, 8);
  const Buffer<float> floats(Memory::symmetric, 8);
  std::vector<int> pageable(8);
  int* const a = ints.data();
  float* const f = floats.data();
  cudaStream_t s = nullptr;
  const std::pair<const char*, std::function<void()>> mistakes[] = {
      {"reduce: a stream call cannot take channel 128", [&] { world.reduce(a, a, 4, {}, {s, 128}); }},
      {"cannot take channel -1", [&] { world.barrier({s, -1}); }},
      {"max_blocks is 0", [&] { world.reduce(a, a, 4, {}, {s, 0, 0}); }},
      {"take integers, not float", [&] { world.reduce(f, f, 4, Reduction::bit_or(), s); }},
      {"takes floats, not int32", [&] { world.reduce(a, a, 4, Reduction::premultiplied_sum(2), s); }},
      {"pageable host memory", [&] { world.reduce(a, pageable.data(), 4, {}, s); }},
      {"null pointer", [&] { world.fcollect<int>(nullptr, a, 1, s); }},
      {"overlap", [&] { world.reduce(a + 1, a, 4, {}, s); }},
      {"is out of range", [&] { world.broadcast(a, a, 4, world.size(), s); }},
      {"runs past the end", [&] { world.reduce(f, f, size_t{1} << 40, {}, s); }},
      {"fit no memory", [&] { world.reduce(a, a, SIZE_MAX / 2, {}, s); }},
      {"send_counts is null", [&] { world.alltoallv(a, 4, a + 4, Splits<int>{}, s); }},
      {"NVSHMEM_TEAM_INVALID", [&] { host::Team().barrier(s); }},
      {"send: source is null", [&] { world.send<int>(nullptr, 1, 0, s); }},
      {"1 TiB or more", [&] { world.receive(a, size_t{1} << 38, 0, s); }},
      {"overlap", [&] { world.send_receive(a, 4, world.rank(), a + 3, 4, world.rank(), s); }},
      {"outside the symmetric heap", [&] { world.put(pageable.data(), a, 4, 0, s); }},
  };
  for (const auto& [text, make] : mistakes) {
    std::string message = "nothing was thrown";
    try {
      make();
    } catch (const host::Exception& error) {
      message = error.what();
    }
    EXPECT_NE(message.find(text), std::string::npos) << message << ", for: " << text;
  }
  EXPECT_TRUE(gives_result({}));
}

}  // namespace
}  // namespace heddle::test
