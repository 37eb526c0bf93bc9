#include "runtime/teams/domain_tables.hpp"

#include <algorithm>
#include <map>

namespace heddle::runtime {
namespace {

using Groups = std::vector<std::vector<int>>;

Groups domains_of(std::span<const int> labels) {
  Groups domains;
  std::map<int, size_t> domain_of;
  for (int rank = 0; rank < std::ssize(labels); ++rank) {
    const auto [entry, is_new] = domain_of.try_emplace(labels[rank], domains.size());
    if (is_new) domains.emplace_back();
    domains[entry->second].push_back(rank);
  }
  return domains;
}

Groups runs_of(std::span<const int> labels) {
  Groups runs;
  for (int rank = 0; rank < std::ssize(labels); ++rank) {
    if (rank == 0 || labels[rank] != labels[rank - 1]) runs.emplace_back();
    runs.back().push_back(rank);
  }
  return runs;
}

abi::Grouping tabulate(const Groups& groups, std::span<const int> pes, int own_rank) {
  abi::Grouping table{};
  int16_t next = 0;
  for (const std::vector<int>& group : groups) {
    for (const int rank : group) {
      if (rank == own_rank) table.own_place = static_cast<int16_t>(next - table.starts[table.groups]);
      table.group_of[rank] = table.groups;
      table.pes[next] = static_cast<int16_t>(pes[rank]);
      table.ranks[next++] = static_cast<int16_t>(rank);
    }
    table.starts[++table.groups] = next;
  }
  table.own_group = table.group_of[own_rank];
  return table;
}

}  // namespace

abi::DomainTables tabulate_domains(std::span<const int> pes, std::span<const int> labels, int rank,
                                   uint64_t stamp) {
  const Groups domains = domains_of(labels);
  abi::DomainTables tables{
      stamp, 0, abi::kMaxPes, 0, tabulate(domains, pes, rank), tabulate(runs_of(labels), pes, rank)};
  for (const std::vector<int>& domain : domains) {
    const auto size = static_cast<int16_t>(domain.size());
    tables.pairs_apart += domain.size() * (labels.size() - domain.size());
    tables.smallest = std::min(tables.smallest, size);
    tables.largest = std::max(tables.largest, size);
  }
  return tables;
}

network::MeetingPart meeting_part_of(const abi::DomainTables& tables) {
  const abi::Grouping& domains = tables.domains;
  const int rails = tables.smallest;
  network::MeetingPart part;
  if (domains.own_place >= rails) return part;
  const int size = domains.starts[domains.own_group + 1] - domains.starts[domains.own_group];
  part.arrivals = (size - domains.own_place + rails - 1) / rails;
  for (int distance = 1; distance < domains.groups; distance *= 2) {
    const int domain = (domains.own_group + distance) % domains.groups;
    part.partners.push_back(domains.pes[domains.starts[domain] + domains.own_place]);
  }
  return part;
}

}  // namespace heddle::runtime
