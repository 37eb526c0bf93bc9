// The measuring kernels of the collectives, for one group, type and operator.
#pragma once

#include <heddle/device.cuh>

#include "timed.cuh"

namespace heddle::perftest {

template <bool kStaged>
HEDDLE_DEVICE auto staging_of([[maybe_unused]] const Work& work) {
  if constexpr (kStaged) {
    extern __shared__ __align__(128) char lent[];
    return Staging{lent, work.staging_bytes};
  } else {
    return NoStaging{};
  }
}

template <Operation kOperation, class Group, class T, class Op, bool kStaged>
__global__ void __launch_bounds__(1024) repeat_collective(const Work work) {
  const Group group{};
  const Team world = Team::world();
  const auto staging = staging_of<kStaged>(work);
  timed(group, work, [&](char* to, const char* from, [[maybe_unused]] int root, int /*index*/) {
    [[maybe_unused]] T* dst = reinterpret_cast<T*>(to);
    [[maybe_unused]] const T* src = reinterpret_cast<const T*>(from);
    using enum Operation;
    if constexpr (kOperation == sync) heddle::sync(group, world, staging);
    if constexpr (kOperation == barrier) heddle::barrier(group, world, staging);
    if constexpr (kOperation == alltoall) heddle::alltoall(group, world, dst, src, work.count, staging);
    if constexpr (kOperation == fcollect) heddle::fcollect(group, world, dst, src, work.count, staging);
    if constexpr (kOperation == broadcast) {
      heddle::broadcast(group, world, dst, src, work.count, root, staging);
    }
    if constexpr (kOperation == reduce) heddle::reduce(group, world, dst, src, work.count, Op{}, staging);
    if constexpr (kOperation == reducescatter) {
      heddle::reducescatter(group, world, dst, src, work.count, Op{}, staging);
    }
  });
}

/// The collectives that take no operator come with Sum.
template <class Group, class T, class Op, bool kStaged>
cudaError_t launch_collective(const Launch& launch, const Work& work) {
#define HEDDLE_LAUNCH_IF(name)           \
  if (work.operation == Operation::name) \
  return launch_kernel(repeat_collective<Operation::name, Group, T, Op, kStaged>, launch, work)
  HEDDLE_LAUNCH_IF(reduce);
  HEDDLE_LAUNCH_IF(reducescatter);
  if constexpr (Op::id == abi::Operator::sum) {
    HEDDLE_LAUNCH_IF(sync);
    HEDDLE_LAUNCH_IF(barrier);
    HEDDLE_LAUNCH_IF(alltoall);
    HEDDLE_LAUNCH_IF(broadcast);
    HEDDLE_LAUNCH_IF(fcollect);
  }
#undef HEDDLE_LAUNCH_IF
  return cudaErrorInvalidDeviceFunction;
}

}  // namespace heddle::perftest
