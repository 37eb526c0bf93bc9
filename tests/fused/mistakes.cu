// Jobs of two PEs that misuse a fused operation, one for each filter. errors_test.cpp says how they must end.
#include <gtest/gtest.h>

#include <heddle/device.cuh>
#include <heddle/fused.cuh>
#include <heddle/host.hpp>

#include "perftest/fused/host_data.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

using host::ExpertExchange;
using perftest::GuardedArray;
using Bf16 = __nv_bfloat16;
using Mapped = Routes<route::mapped>;

constexpr int kHidden = 128;
constexpr ExpertShape kShape{kHidden, 2, 2, 2, 5, false};

bool errs() { return host::Team::world().rank() == 1; }
void wait() { check(cudaDeviceSynchronize(), "the calls"); }

__global__ void dispatch(ExpertView view, RoutedTokens tokens, ExpertInput input) {
  Experts(Grid{}, view, Mapped{}).dispatch(tokens, input);
}

__global__ void send_results(ExpertView view) { Experts(Grid{}, view, Mapped{}).send_results(view.results); }

__global__ void norm(NormRows<Bf16> rows, int token) {
  __shared__ Bf16 sums[kHidden];
  Channel channel(Block{}, Team::world(), Mapped{});
  all_reduce_norm(channel, rows, token, sums);
}

struct Long {
  int words[256];
};

__global__ void reduce_long_values() {
  GridChannel(Grid{}, Team::world()).all_reduce_blocks(Long{}, [](Long a, Long /*b*/) { return a; });
}

class Mistake : public testing::Test {
 protected:
  [[nodiscard]] RoutedTokens routed(const std::vector<int>& choices = {0, 2, 1, 3}) const {
    experts.write(choices);
    return {in.data(), experts.data(), 2};
  }
  [[nodiscard]] NormRows<Bf16> rows(int tokens = 2, int hidden = kHidden) const {
    return {in.data(), nullptr, in.data(), out.data(), tokens, hidden, 0};
  }

  host::Team world = host::Team::world();
  ExpertExchange exchange{world, kShape};
  GuardedArray<Bf16> in{size_t{8} * kHidden};
  GuardedArray<Bf16> out{size_t{8} * kHidden};
  GuardedArray<int> experts{4};
  GuardedArray<int> counts{2};
  GuardedArray<float> weights{4};
  ExpertInput input{out.data(), nullptr, counts.data()};
  cudaStream_t stream = nullptr;

  void TearDown() override { wait(); }
};

TEST_F(Mistake, None) { exchange.dispatch(routed(), input, stream); }

TEST_F(Mistake, OverCapacity) {
  // Any write there would be reported as an illegal address.
  auto* const nowhere = reinterpret_cast<int*>(uintptr_t{256});  // NOLINT(performance-no-int-to-ptr)
  launch({2, 64}, dispatch, exchange.view(), routed({2, 3, 3, 2}),
         errs() ? ExpertInput{nowhere, nullptr, nowhere, nowhere} : input);
}
TEST_F(Mistake, UnknownExpert) { exchange.dispatch(routed({0, 1, errs() ? 4 : 2, 3}), input, stream); }
TEST_F(Mistake, RepeatedExpert) { exchange.dispatch(routed({1, 1, errs() ? 1 : 2, 3}), input, stream); }
TEST_F(Mistake, OutOfTurn) { exchange.combine(out.data(), in.data(), weights.data(), stream); }
TEST_F(Mistake, OtherTurn) {
  exchange.dispatch(routed(), input, stream);
  errs() ? exchange.dispatch(routed(), input, stream)
         : exchange.combine(out.data(), in.data(), weights.data(), stream);
}
TEST_F(Mistake, NoDispatch) {
  if (!errs()) exchange.dispatch(routed(), input, stream);
}
TEST_F(Mistake, ManyTokens) { exchange.dispatch({in.data(), experts.data(), 3}, input, stream); }
TEST_F(Mistake, ManyTokensInKernel) {
  launch({1, 32}, dispatch, exchange.view(), RoutedTokens{in.data(), experts.data(), 3}, input);
}
TEST_F(Mistake, NoCounts) {
  launch({1, 32}, dispatch, exchange.view(), routed(), ExpertInput{out.data(), nullptr, nullptr});
}
TEST_F(Mistake, NoNetworkRoute) {
  exchange.dispatch(routed(), input, stream);
  wait();
  launch({1, 32}, send_results, exchange.view());
}
TEST_F(Mistake, ShortWarp) { launch({1, 48}, dispatch, exchange.view(), routed(), input); }
TEST_F(Mistake, OddShape) { const ExpertExchange odd(world, {136, 2, 2, 2, 8, true}); }
TEST_F(Mistake, UnlikeShapes) {
  const ExpertExchange unlike(world, {kHidden, errs() ? 1 : 2, 2, 2, 8, false});
}

TEST_F(Mistake, LongRow) { world.all_reduce_norm(rows(1, kMostHidden + 1), stream); }
TEST_F(Mistake, UnlikeRows) { world.all_reduce_norm(errs() ? rows(2, 64) : rows(1, 128), stream); }
TEST_F(Mistake, SharedArrays) {
  NormRows<Bf16> shared = rows();
  shared.residual = shared.out + kHidden;
  world.all_reduce_norm(shared, stream);
}
TEST_F(Mistake, UnknownToken) { launch({1, 32}, norm, rows(), 2); }
TEST_F(Mistake, EmptyRowInKernel) { launch({1, 32}, norm, rows(2, 0), 0); }
TEST_F(Mistake, SmallMailbox) { launch({4, 32}, reduce_long_values); }

}  // namespace
}  // namespace heddle::test
