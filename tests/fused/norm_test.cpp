// All-reduce with a residual and an RMSNorm, against the host's arithmetic.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <heddle/host.hpp>

#include "perftest/fused/norm_trial.hpp"
#include "tests/fused/kernels.hpp"
#include "tests/streams/captured.hpp"
#include "tests/support/data.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {
namespace {

using perftest::NormCase;
using perftest::NormTrial;
using Bf16 = __nv_bfloat16;

NormCase random_case(Random& random, int most_tokens, int most_hidden) {
  NormCase given{.tokens = 1 + static_cast<int>(random.below(1 + random.below(most_tokens))),
                 .hidden = 1 + static_cast<int>(random.below(1 + random.below(most_hidden))),
                 .has_residual = !random.one_in(4),
                 .quantizes = random.one_in(2),
                 .offset = random.one_in(3) ? 1 : 0,
                 .salt = random.next()};
  if (random.one_in(2)) given.hidden = (given.hidden + 7) / 8 * 8;
  given.has_out = !given.quantizes || random.one_in(2);
  given.in_place = given.has_out && random.one_in(4);
  return given;
}

testing::Message describe(const NormCase& c) {
  return testing::Message() << c.tokens << " x " << c.hidden << ", residual " << c.has_residual << ", out "
                            << c.has_out << ", fp8 " << c.quantizes << ", in place " << c.in_place
                            << ", offset " << c.offset;
}

template <class T>
void expect_on_stream(const host::Team& team, const NormCase& given,
                      int max_blocks = host::OnStream::kChannels) {
  const NormTrial<T> trial(given, team.rank(), team.size());
  const Stream stream;
  const int calls = given.in_place ? 1 : 3;
  for (int call = 0; call < calls; ++call) team.all_reduce_norm(trial.rows(), {stream.get(), 0, max_blocks});
  stream.wait();
  EXPECT_EQ(trial.count_wrong(calls), 0) << describe(given) << ", at most " << max_blocks << " blocks";
}

TEST(Norm, OnStreams) {
  Random random(seed());
  const host::Team world = host::Team::world();
  for (int round = 0; round < (emulated() ? 10 : 60); ++round) {
    const NormCase given = emulated() ? random_case(random, 9, 2500) : random_case(random, 300, kMostHidden);
    const int max_blocks = random.one_in(3) ? 2 : host::OnStream::kChannels;
    sleep_for_microseconds(noise(world.rank(), round) % 3000);
    round % 2 == 0 ? expect_on_stream<Bf16>(world, given, max_blocks)
                   : expect_on_stream<__half>(world, given, max_blocks);
  }
}

TEST(Norm, AtTheLimits) {
  const host::Team world = host::Team::world();
  expect_on_stream<Bf16>(world, {.tokens = 1, .hidden = 1});
  expect_on_stream<__half>(world, {.tokens = 1, .hidden = kMostHidden, .quantizes = true});
  expect_on_stream<Bf16>(world, {.tokens = emulated() ? 70 : 4096, .hidden = emulated() ? 24 : 1024});
}

TEST(Norm, MembersDifferInTheirAlignment) {
  const host::Team world = host::Team::world();
  // With two blocks: one shot, two, and scratch, each with one row for a block and with several.
  for (const auto& [tokens, hidden] : {std::pair{1, 64}, {5, 40}, {2, 5000}, {7, 1200}, {30, 2056}}) {
    const NormCase given{.tokens = tokens, .hidden = hidden, .offset = world.rank() % 2, .salt = seed()};
    expect_on_stream<Bf16>(world, given, 2);
  }
}

TEST(Norm, OnATeamInAnotherOrder) {
  std::vector<int> pes;
  for (int pe = nvshmem_n_pes() - 1; pe >= 0; --pe) {
    if (pe != 1) pes.push_back(pe);
  }
  const TestTeam team = TestTeam::of(pes);
  if (team.rank() < 0) return;
  for (const int tokens : {1, emulated() ? 6 : 600})
    expect_on_stream<Bf16>(host::Team::borrow(team.handle()), {.tokens = tokens, .hidden = 1032});
}

TEST(Norm, GraphsReplay) {
  const host::Team world = host::Team::world();
  const NormTrial<Bf16> few({.tokens = 1, .hidden = 2056}, world.rank(), world.size());
  const NormTrial<__half> many({.tokens = emulated() ? 5 : 500, .hidden = 2048}, world.rank(), world.size());
  const Stream stream;
  const Captured graph(stream, [&] {
    world.all_reduce_norm(few.rows(), stream.get());
    world.all_reduce_norm(many.rows(), stream.get());
    world.all_reduce_norm(few.rows(), stream.get());
  });
  for (int replay = 0; replay < 3; ++replay) graph.replay(stream);
  EXPECT_EQ(few.count_wrong(6), 0);
  EXPECT_EQ(many.count_wrong(3), 0);
}

TEST(Norm, InKernels) {
  Random random(seed());
  const host::Team world = host::Team::world();
  for (int round = 0; round < 6; ++round) {
    const NormCase given = random_case(random, 5, kLongestRowInKernel - 8);
    const NormTrial<Bf16> trial(given, world.rank(), world.size());
    norm_in_kernel({1 + round % 3, 32U << round % 4}, NVSHMEM_TEAM_WORLD, trial.rows());
    EXPECT_EQ(trial.count_wrong(1), 0) << describe(given);
  }
}

TEST(Norm, InKernelsWhoseBlocksAndAlignmentsDiffer) {
  const host::Team world = host::Team::world();
  // From a run for only some warps to more runs than the warps hold.
  for (const int hidden : {8, 264, 1024, 1288, kLongestRowInKernel - 8}) {
    const NormCase given{
        .tokens = 3, .hidden = hidden, .quantizes = true, .offset = world.rank() % 3 / 2, .salt = seed()};
    const NormTrial<Bf16> trial(given, world.rank(), world.size());
    norm_in_kernel({2, 64U << world.rank() % 2}, NVSHMEM_TEAM_WORLD, trial.rows());
    EXPECT_EQ(trial.count_wrong(1), 0) << describe(given);
  }
}

TEST(Norm, ATokenHasTheSameBitsInEveryBatchAndKernel) {
  const host::Team world = host::Team::world();
  const auto bits_among = [&](int tokens, unsigned threads_of_own_kernel = 0) {
    const NormTrial<Bf16> trial({.tokens = tokens, .hidden = 2040, .salt = seed()}, world.rank(),
                                world.size());
    if (threads_of_own_kernel != 0)
      norm_in_kernel({1, threads_of_own_kernel}, NVSHMEM_TEAM_WORLD, trial.rows());
    if (threads_of_own_kernel == 0) world.all_reduce_norm(trial.rows(), cudaStream_t{});
    check(cudaDeviceSynchronize(), "the norm");
    return trial.bits(1);
  };
  const std::vector<uint16_t> alone = bits_among(1);
  for (const int tokens : emulated() ? std::vector{2, 12} : std::vector{2, 12, 100, 2000})
    EXPECT_EQ(bits_among(tokens), alone) << tokens;
  for (const unsigned threads : {32, 96}) EXPECT_EQ(bits_among(2, threads), alone) << threads;
}

}  // namespace
}  // namespace heddle::test
