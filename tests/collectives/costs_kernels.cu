#include <heddle/device.cuh>

#include "tests/collectives/costs_kernels.hpp"
#include "tests/collectives/driver/perform.cuh"

namespace heddle::test {
namespace {

struct PullCalls {
  __device__ static int make(Block block, const Step& s) {
    const Team team(s.team, s.channel);
    auto* dst = reinterpret_cast<float*>(s.dst);
    const auto* src = reinterpret_cast<const float*>(s.src);
    if (s.kind == Kind::reduce) reduce(block, team, dst, src, s.count, Sum{}, Pull{});
    if (s.kind == Kind::reducescatter) reducescatter(block, team, dst, src, s.count, Sum{}, Pull{});
    if (s.kind == Kind::broadcast) broadcast(block, team, dst, src, s.count, s.root, Pull{});
    if (s.kind == Kind::fcollect) fcollect(block, team, dst, src, s.count, Pull{});
    if (s.kind == Kind::alltoall) alltoall(block, team, dst, src, s.count, Pull{});
    return 0;
  }
};

}  // namespace

Kernel pull_kernel() { return perform<Block, PullCalls>; }
const abi::State& state_of_kernels() { return detail::state(); }

}  // namespace heddle::test
