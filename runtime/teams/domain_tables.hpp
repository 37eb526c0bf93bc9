// How the members of a team that spans the network stand in their domains.
#pragma once

#include <heddle/abi/state.hpp>
#include <span>

#include "runtime/network/meetings.hpp"

namespace heddle::runtime {

/// For the member `rank`. `pes` are the members in team order, and those with equal `labels` map each other.
abi::DomainTables tabulate_domains(std::span<const int> pes, std::span<const int> labels, int rank,
                                   uint64_t stamp);

/// That member's part in the team's meetings.
network::MeetingPart meeting_part_of(const abi::DomainTables& tables);

}  // namespace heddle::runtime
