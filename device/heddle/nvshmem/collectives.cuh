// The collective operations that names.h refers to, in kernels.
#pragma once

#include <heddle/collectives/alltoalls.cuh>
#include <heddle/collectives/barrier.cuh>
#include <heddle/collectives/broadcast.cuh>
#include <heddle/collectives/gather.cuh>
#include <heddle/collectives/reduce.cuh>
#include <heddle/nvshmem/loan.cuh>
#include <heddle/primitives/complex.cuh>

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
inline constexpr bool kMayBorrow = kFileLends<Group> && !FileRoutes::kStaging;

/// The block's loan, as the last argument of a call that has to go direct.
using Borrowed = Policy<Direct, Routes<route::fabric | route::bulk, Staging>>;

/// The group's part of the block's loan if the team is to take a staged route, and else no bytes. Elsewhere a
/// loan changes nothing, so there the members need not agree on it.
template <class Group>
HEDDLE_DEVICE Borrowed borrow(Group group, Team team) {
  const Loan* const loan = Loan::of_block();
  const detail::Members members = detail::members_if_any(team);
  const bool is_due =
      members.has(abi::kForceBulk) || members.has(abi::kForceFabric) || !members.has(abi::kMapped);
  if (loan == nullptr || !is_due || detail::state().network != nullptr) return {};
  return {{detail::part_for(group, loan->memory)}};
}

/// What the C++ API's call does, or the same through the block's loan.
template <abi::Kind kKind, class Group, class T, class Op = detail::NoOperator>
HEDDLE_DEVICE int run(Group group, Team team, T* dest, const T* source, size_t count, int root = 0,
                      Op op = {}) {
  const auto c = detail::collective_of<kKind>(dest, source, count, root, op);
  if constexpr (kMayBorrow<Group>) {
    const Borrowed lent = borrow(group, team);
    if (lent.routes.staging.bytes != 0 && !detail::has_private_buffer(detail::arguments_of(c)))
      return detail::run_collective(group, team, c, lent), 0;
  }
  return detail::run_collective(group, team, c, FilePolicy{}), 0;
}

template <abi::Kind kKind, class Group>
HEDDLE_DEVICE int meet(Group group, Team team) {
  if constexpr (kMayBorrow<Group>) {
    const Borrowed lent = borrow(group, team);
    if (lent.routes.staging.bytes != 0) return detail::run_flags<kKind>(group, team, lent.routes), 0;
  }
  return detail::run_flags<kKind>(group, team, FileRoutes{}), 0;
}

template <class Group>
HEDDLE_DEVICE int barrier(Group group, int team) {
  await_lent(group, Stage::delivered);
  return meet<abi::Kind::barrier>(group, team);
}
template <class Group>
HEDDLE_DEVICE int sync(Group group, int team) {
  return meet<abi::Kind::sync>(group, team);
}
template <class Group, class T>
HEDDLE_DEVICE int broadcast(Group group, int team, T* dest, const T* source, size_t count, int root) {
  return run<abi::Kind::broadcast>(group, team, dest, source, count, root);
}
template <class Group, class T>
HEDDLE_DEVICE int fcollect(Group group, int team, T* dest, const T* source, size_t count) {
  return run<abi::Kind::fcollect>(group, team, dest, source, count);
}
template <class Group, class T>
HEDDLE_DEVICE int alltoall(Group group, int team, T* dest, const T* source, size_t count) {
  return run<abi::Kind::alltoall>(group, team, dest, source, count);
}
template <class Group, class T>
HEDDLE_DEVICE int alltoalls(Group group, int team, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst,
                            size_t count) {
  if constexpr (kMayBorrow<Group>) {
    const Borrowed lent = borrow(group, team);
    if (lent.routes.staging.bytes != 0)
      return heddle::alltoalls(group, team, dest, source, dst, sst, count, lent), 0;
  }
  heddle::alltoalls(group, team, dest, source, dst, sst, count);
  return 0;
}
template <abi::Operator kOp, class Group, class T>
HEDDLE_DEVICE int reduce(Group group, int team, T* dest, const T* source, size_t count) {
  return run<abi::Kind::reduce>(group, team, dest, source, count, 0, Operator<kOp>{});
}
template <abi::Operator kOp, class Group, class T>
HEDDLE_DEVICE int reducescatter(Group group, int team, T* dest, const T* source, size_t count) {
  return run<abi::Kind::reducescatter>(group, team, dest, source, count, 0, Operator<kOp>{});
}

/// Reductions of complex numbers whose parts are `Part`. A sum is one of twice as many parts.
template <class Part>
struct OfComplex {
  template <abi::Operator kOp>
  struct With {
    using T = meta::conditional_t<kOp == abi::Operator::sum, Part, detail::Complex<Part>>;

    template <class Group>
    HEDDLE_DEVICE static int reduce(Group group, int team, void* dest, const void* source, size_t count) {
      return nvshmem::reduce<kOp>(group, team, static_cast<T*>(dest), static_cast<const T*>(source),
                                  elements(count));
    }
    template <class Group>
    HEDDLE_DEVICE static int reducescatter(Group group, int team, void* dest, const void* source,
                                           size_t count) {
      return nvshmem::reducescatter<kOp>(group, team, static_cast<T*>(dest), static_cast<const T*>(source),
                                         elements(count));
    }
    HEDDLE_DEVICE static size_t elements(size_t count) {
      return detail::saturated_bytes(count, 2 * sizeof(Part) / sizeof(T));
    }
  };
};

}  // namespace
}  // namespace nvshmem
}  // namespace heddle
