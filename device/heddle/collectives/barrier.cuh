// Sync and barrier: one round of flags.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 5 "heddle/collectives/barrier.cuh" 3
#endif

#include <heddle/collectives/call.cuh>

namespace heddle {
namespace detail {

template <class Group, class Stage>
HEDDLE_DEVICE void flag_round(Group group, Team team, abi::Kind kind, Stage staging) {
  run_collective(group, team, Request{kind}, staging, [&](auto run) {
    run.commit(1);
    run.with_route([&](auto route) {
      if constexpr (meta::is_same_v<decltype(route), PeerRoute>) {
        meet_inline(run.group, route, run.x, kind == abi::Kind::barrier);
      } else {
        meet(run.group, route, run.x, kind == abi::Kind::barrier);
      }
    });
  });
}

template <abi::Kind kKind, class Group, class Stage>
HEDDLE_OUTLINE void flag_call(Group group, Team team, Stage staging) {
  flag_round(group, team, kKind, staging);
}

}  // namespace detail

/// Returns once every member has called. Acquires, but releases nothing and completes no communication.
template <class Group, class Stage = FileStaging>
HEDDLE_DEVICE void sync(Group group, Team team, Stage staging = {}) {
  detail::flag_call<abi::Kind::sync>(group, team, staging);
}

/// Returns once every member has called, and all that any thread of their groups wrote before is visible.
template <class Group, class Stage = FileStaging>
HEDDLE_DEVICE void barrier(Group group, Team team, Stage staging = {}) {
  detail::flag_call<abi::Kind::barrier>(group, team, staging);
}

}  // namespace heddle
