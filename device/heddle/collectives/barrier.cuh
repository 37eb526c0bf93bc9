// Sync and barrier: one round of flags.
#pragma once

#include <heddle/collectives/call.cuh>

namespace heddle {
namespace detail {

template <class Group, class Stage>
HEDDLE_DEVICE void flag_round(Group group, Team team, abi::Kind kind, Stage staging) {
  run_collective(group, team, Request{kind}, staging, [&](auto run) {
    run.commit(1);
    run.with_route([&](auto route) { meet(run.group, route, run.x, kind == abi::Kind::barrier); });
  });
}

}  // namespace detail

/// Returns once every member has called. Acquires, but releases nothing and completes no communication.
template <class Group, class Stage = FileStaging>
HEDDLE_DEVICE void sync(Group group, Team team, Stage staging = {}) {
  detail::flag_round(group, team, abi::Kind::sync, staging);
}

/// Returns once every member has called, and all that any thread of their groups wrote before is visible.
template <class Group, class Stage = FileStaging>
HEDDLE_DEVICE void barrier(Group group, Team team, Stage staging = {}) {
  detail::flag_round(group, team, abi::Kind::barrier, staging);
}

}  // namespace heddle
