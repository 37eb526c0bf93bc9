// Sync and barrier: one round of flags. On a channel that stays open they are `arrive` and `wait`.
#pragma once

#include <heddle/collectives/operands.cuh>

namespace heddle {
namespace detail {

template <abi::Kind kKind, class Group, class RouteSet>
HEDDLE_DEVICE void run_flags(Group group, Team team, RouteSet routes) {
  run_collective(group, team, Copy<kKind, uint8_t, uint8_t*, const uint8_t*>{},
                 Policy<Flags, RouteSet>{routes});
}

}  // namespace detail

/// Returns once every member has called. Acquires, but releases nothing and completes no communication.
/// Costs one trip between the members.
template <class Group, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void sync(Group group, Team team, Options options = {}) {
  detail::run_flags<abi::Kind::sync>(group, team, detail::policy_of<Defaults>(options).routes);
}

/// Returns once every member has called, and all that any thread of their groups wrote or put before is
/// visible. Costs a system fence and one trip.
template <class Group, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void barrier(Group group, Team team, Options options = {}) {
  detail::run_flags<abi::Kind::barrier>(group, team, detail::policy_of<Defaults>(options).routes);
}

}  // namespace heddle
