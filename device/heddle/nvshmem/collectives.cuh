// The collective operations that names.h refers to, in kernels.
#pragma once

#include <heddle/collectives/alltoalls.cuh>
#include <heddle/collectives/barrier.cuh>
#include <heddle/collectives/broadcast.cuh>
#include <heddle/collectives/gather.cuh>
#include <heddle/collectives/reduce.cuh>

namespace heddle {
namespace nvshmem {

/// Of two (value, location) pairs, the one with the larger value; of equal values, the lower location.
struct MaxLoc {
  HEDDLE_DEVICE double2 operator()(double2 a, double2 b) const {
    return b.x > a.x || (b.x == a.x && b.y < a.y) ? b : a;
  }
};

}  // namespace nvshmem

template <>
inline constexpr abi::Operator operator_of<nvshmem::MaxLoc> = abi::Operator::maxloc;

namespace nvshmem {
// Each file has its own copy, because what these call depends on the file's staging and policy.
namespace {

template <abi::Operator kOp>
using Operator = meta::conditional_t<kOp == abi::Operator::maxloc, MaxLoc, Builtin<kOp>>;

template <class Group>
HEDDLE_DEVICE int barrier(Group group, int team) {
  heddle::barrier(group, team);
  return 0;
}
template <class Group>
HEDDLE_DEVICE int sync(Group group, int team) {
  heddle::sync(group, team);
  return 0;
}
template <class Group, class T>
HEDDLE_DEVICE int broadcast(Group group, int team, T* dest, const T* source, size_t count, int root) {
  heddle::broadcast(group, team, dest, source, count, root);
  return 0;
}
template <class Group, class T>
HEDDLE_DEVICE int fcollect(Group group, int team, T* dest, const T* source, size_t count) {
  heddle::fcollect(group, team, dest, source, count);
  return 0;
}
template <class Group, class T>
HEDDLE_DEVICE int alltoall(Group group, int team, T* dest, const T* source, size_t count) {
  heddle::alltoall(group, team, dest, source, count);
  return 0;
}
template <class Group, class T>
HEDDLE_DEVICE int alltoalls(Group group, int team, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst,
                            size_t count) {
  heddle::alltoalls(group, team, dest, source, dst, sst, count);
  return 0;
}
template <abi::Operator kOp, class Group, class T>
HEDDLE_DEVICE int reduce(Group group, int team, T* dest, const T* source, size_t count) {
  heddle::reduce(group, team, dest, source, count, Operator<kOp>{});
  return 0;
}
template <abi::Operator kOp, class Group, class T>
HEDDLE_DEVICE int reducescatter(Group group, int team, T* dest, const T* source, size_t count) {
  heddle::reducescatter(group, team, dest, source, count, Operator<kOp>{});
  return 0;
}

}  // namespace
}  // namespace nvshmem
}  // namespace heddle
