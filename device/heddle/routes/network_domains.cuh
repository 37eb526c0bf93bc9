// The domains of a team that spans the network, and how its members meet.
//
// A *rail* has one member of every domain, its *keeper* there, and there are as many rails as the smallest
// domain has members. A member that arrives tells the proxy of one keeper in its domain: its own, if the
// domains are even. The keepers' proxies then meet along the rail (runtime/network/meetings.hpp), and each
// writes the flag to its PE's memory. So all members have arrived once all keepers of a domain show the flag.
// No kernel passes anything on, so a member may do other work between its arrival and its wait.
#pragma once

#include <heddle/core/team.cuh>
#include <heddle/routes/network_ring.cuh>

namespace heddle::detail::network {

HEDDLE_DEVICE const abi::DomainTables& tables_of(Team team) { return team.area().across; }
HEDDLE_DEVICE int pe_of(Team team, int rank) { return team.area().members[rank]; }

HEDDLE_DEVICE int size_of_team(const abi::DomainTables& tables) {
  return tables.domains.starts[tables.domains.groups];
}
HEDDLE_DEVICE int size_of(const abi::Grouping& grouping, int group) {
  return grouping.starts[group + 1] - grouping.starts[group];
}
/// The rank of the member that does job number `job` for its group. They take turns.
HEDDLE_DEVICE int worker_of(const abi::Grouping& grouping, int group, uint32_t job) {
  return grouping.ranks[grouping.starts[group] + job % static_cast<uint32_t>(size_of(grouping, group))];
}

HEDDLE_DEVICE int rails_of(Team team) { return tables_of(team).smallest; }
/// The PE, in this one's domain.
HEDDLE_DEVICE int keeper_of_rail(Team team, int rail) {
  const abi::Grouping& domains = tables_of(team).domains;
  return domains.pes[domains.starts[domains.own_group] + rail];
}

/// Reserves units of the ring for the group that has the channel. By one thread.
HEDDLE_DEVICE abi::Position reserve_for_group(Team team, uint32_t units) {
  const abi::Position position = reserve(units);
  instr::store_relaxed(&team.channel_state().position, position);
  return position;
}
/// Where those lie, once the group has synced.
HEDDLE_DEVICE abi::Position position_of_group(Team team) {
  return instr::load_relaxed(&team.channel_state().position);
}

/// By one thread. `word` is symmetric.
HEDDLE_DEVICE void arrive(Team team, const uint64_t* word, uint64_t flag) {
  const abi::DomainTables& tables = tables_of(team);
  instr::fence_release();  // the group's accesses before any proxy's flag
  word_request(abi::Opcode::arrive, abi::Update::set,
               keeper_of_rail(team, tables.domains.own_place % tables.smallest), word, sizeof flag, flag,
               tables.stamp);
}

}  // namespace heddle::detail::network
