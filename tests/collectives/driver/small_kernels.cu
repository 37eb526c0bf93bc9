// The driver's kernels that make no collective call.
#include <heddle/channel/rounds.cuh>

#include "tests/collectives/driver/perform.cuh"
#include "tests/collectives/driver/probes.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

__global__ void before(const Step* step, int /*count*/) {
  prepare_step(static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), *step);
}

__global__ void after(const Step* step, int /*count*/) {
  finish_step(static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), *step);
}

__global__ void take_snapshot(Team team, Snapshot* out) {
  const abi::State& state = detail::state();
  const detail::Members members{team, team.shape()};
  const detail::Mailbox last_round(members, team.progress().epoch,
                                   detail::hash_of(team.last_call(), 0, state.local), 0, false);
  *out = {state.tuning,
          state.epoch_mask,
          state.deterministic,
          state.heap,
          state.live->heap_bytes,
          team.shape().routes,
          detail::lines_of(members) * detail::kLinePayload * abi::kMostChosenRounds,
          team.progress().epoch,
          last_round.flag()};
}

}  // namespace

Kernel before_kernel() { return before; }
Kernel after_kernel() { return after; }

Snapshot snapshot(int team) {
  const Buffer<Snapshot> out(Memory::local, 1);
  run({}, take_snapshot, Team(team), out.data());
  return out.read()[0];
}

}  // namespace heddle::test
