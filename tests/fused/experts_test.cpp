// Dispatch and combine, against the host's packing and arithmetic.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <heddle/host.hpp>

#include "perftest/fused/expert_trial.hpp"
#include "tests/fused/kernels.hpp"
#include "tests/streams/captured.hpp"
#include "tests/support/data.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {
namespace {

using host::ExpertExchange;
using perftest::ExpertCase;
using perftest::ExpertTrial;
using perftest::Routing;

constexpr Routing kRoutings[] = {Routing::even, Routing::skewed, Routing::sparse};

/// Some members have no tokens. The capacity serves every routing.
ExpertCase random_case(Random& random, int members) {
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random.below(1 + random.below(most))); };
  ExpertCase given{.routing = random.pick(kRoutings), .salt = random.next()};
  ExpertShape& shape = given.shape;
  shape.fp8 = random.one_in(2);
  const int step = shape.fp8 ? ExpertShape::kScaledElements : 8;
  shape.hidden = step * up_to((emulated() ? 1500 : 9000) / step);
  shape.experts_per_member = up_to(emulated() ? 4 : 40);
  shape.top_k = std::min(up_to(emulated() ? 4 : ExpertShape::kMostTopK), shape.experts_per_member * members);
  shape.max_tokens = 1 + up_to(emulated() ? 5 : 60);
  shape.capacity = shape.max_tokens * shape.top_k * members;
  for (int member = 0; member < members; ++member)
    given.tokens.push_back(member == 0 ? shape.max_tokens : static_cast<int>(random.below(shape.max_tokens)));
  return given;
}

void expect_right(const ExpertTrial& trial, const ExpertCase& given) {
  const ExpertShape& s = given.shape;
  SCOPED_TRACE(testing::Message() << "hidden " << s.hidden << ", top_k " << s.top_k << ", experts "
                                  << s.experts_per_member << ", tokens " << s.max_tokens << ", fp8 "
                                  << s.fp8);
  EXPECT_EQ(trial.count_wrong_dispatched(), 0);
  EXPECT_EQ(trial.count_wrong_combined(), 0);
}

void enqueue_layer(const ExpertExchange& exchange, const ExpertTrial& trial, const Stream& stream) {
  exchange.dispatch(trial.tokens(), trial.input(), stream.get());
  exchange.combine(trial.out(), trial.results(), trial.weights(), stream.get());
}

TEST(Experts, OnStreams) {
  Random random(seed());
  const host::Team world = host::Team::world();
  for (int round = 0; round < (emulated() ? 4 : 12); ++round) {
    ExpertCase given = random_case(random, world.size());
    given.routing = kRoutings[round % 3];
    given.shape.capacity = std::max(given.most_rows(), 1);  // exactly enough on some member
    const ExpertExchange exchange(world, given.shape);
    const ExpertTrial trial(given, world.rank());
    const Stream stream;
    sleep_for_microseconds(noise(world.rank(), round) % 3000);
    enqueue_layer(exchange, trial, stream);
    stream.wait();
    expect_right(trial, given);
  }
}

TEST(Experts, CallsBackToBackKeepTheirOwnData) {
  Random random(seed() + 1);
  const host::Team world = host::Team::world();
  const ExpertCase given = random_case(random, world.size());
  const ExpertExchange exchange(world, given.shape);
  std::vector<ExpertTrial> trials;
  for (int layer = 0; layer < 6; ++layer)
    trials.emplace_back(given, world.rank()).redraw(layer, kRoutings[layer % 3]);
  const Stream stream;
  const auto only_dispatches = [](int layer) { return layer >= 1 && layer <= 3; };
  for (int layer = 0; layer < 6; ++layer) {
    if (only_dispatches(layer))
      exchange.dispatch(trials[layer].tokens(), trials[layer].input(), stream.get());
    if (!only_dispatches(layer)) enqueue_layer(exchange, trials[layer], stream);
  }
  stream.wait();
  for (int layer = 0; layer < 6; ++layer) {
    EXPECT_EQ(trials[layer].count_wrong_dispatched(), 0) << layer;
    EXPECT_EQ(only_dispatches(layer) ? 0 : trials[layer].count_wrong_combined(), 0) << layer;
  }
}

TEST(Experts, AGraphReplaysWithOtherRoutes) {
  Random random(seed() + 2);
  const host::Team world = host::Team::world();
  const ExpertCase given = random_case(random, world.size());
  const ExpertExchange exchange(world, given.shape);
  ExpertTrial trial(given, world.rank());
  const Stream stream;
  const Captured graph(stream, [&] { enqueue_layer(exchange, trial, stream); });
  for (const Routing routing : kRoutings) {
    trial.redraw(random.next(), routing);
    graph.replay(stream);
    expect_right(trial, given);
  }
}

TEST(Experts, ASendWaitsForNobodyAndResultsMayLieInTheExchange) {
  Random random(seed() + 3);
  const host::Team world = host::Team::world();
  const ExpertCase given = random_case(random, world.size());
  const ExpertExchange exchange(world, given.shape);
  const ExpertTrial trial(given, world.rank());
  const Stream stream;
  const auto one_after_the_other = [&](const auto& send) {
    for (int member = 0; member < world.size(); ++member) {
      if (member == world.rank()) send(), stream.wait();
      nvshmem_sync_all();
    }
  };
  one_after_the_other([&] { exchange.send_tokens(trial.tokens(), stream.get()); });
  EXPECT_TRUE(trial.is_input_untouched());
  exchange.receive_tokens(trial.input(), stream.get());
  check(cudaMemcpyAsync(exchange.results(), trial.results(), trial.result_bytes(), cudaMemcpyDeviceToDevice,
                        stream.get()),
        "the experts' work");
  one_after_the_other([&] { exchange.send_results(exchange.results(), stream.get()); });
  exchange.receive_results(trial.out(), trial.weights(), stream.get());
  stream.wait();
  expect_right(trial, given);
}

TEST(Experts, InKernelsOfUnlikeGridsOnATeamInAnotherOrder) {
  std::vector<int> pes;
  for (int pe = nvshmem_n_pes() - 1; pe >= 0; --pe) {
    if (pe != 1) pes.push_back(pe);
  }
  const TestTeam team = TestTeam::of(pes);
  Random random(seed() + 4);
  const ExpertCase given = random_case(random, team.size());
  const ExpertExchange exchange(team.rank() < 0 ? host::Team() : host::Team::borrow(team.handle()),
                                given.shape);
  if (team.rank() < 0) return;
  const ExpertTrial trial(given, team.rank());
  exchange_in_kernel({1U + team.rank() % 3, 64U >> team.rank() % 2}, exchange.view(),
                     {trial.tokens(), trial.input(), trial.results(), trial.weights(), trial.out()}, 2);
  expect_right(trial, given);
}

}  // namespace
}  // namespace heddle::test
