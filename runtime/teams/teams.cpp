#include "runtime/teams/teams.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/quantities.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/memory/mailboxes.hpp"
#include "runtime/teams/domain_tables.hpp"

namespace heddle::runtime {
namespace {

std::string to_text(const Triple& triple) {
  return fmt::format("start {}, stride {}, size {}", triple.start, triple.stride, triple.size);
}

/// The parent's ranks in the triple. Throws if they are not distinct ranks of the parent.
std::vector<int> ranks_of(const Triple& triple, int parent_size) {
  const int64_t last = triple.start + int64_t{triple.stride} * (int64_t{triple.size} - 1);
  if (triple.size < 1 || (triple.stride == 0 && triple.size > 1) ||
      std::min<int64_t>(triple.start, last) < 0 || std::max<int64_t>(triple.start, last) >= parent_size) {
    throw Error(Status::invalid_value,
                fmt::format("{} does not pick one or more distinct ranks of the parent team. "
                            "Keep them within 0 to {}.",
                            to_text(triple), parent_size - 1));
  }
  std::vector<int> ranks(triple.size);
  for (int i = 0; i < triple.size; ++i) ranks[i] = triple.start + i * triple.stride;
  return ranks;
}

/// The step between members, or 0 if they are irregular.
int stride_of(const std::vector<int>& members) {
  const int stride = members.size() > 1 ? members[1] - members[0] : 1;
  for (size_t i = 1; i < members.size(); ++i) {
    if (members[i] - members[i - 1] != stride) return 0;
  }
  return stride;
}

std::string name_routes(uint32_t routes) {
  std::string names;
  for (const auto& [bit, name] : {std::pair{abi::kMapped, "peer"},
                                  {abi::kMulticast, "multimem"},
                                  {abi::kEndpoints, "fabric"},
                                  {abi::kMulticastEndpoint, "fabric multicast"},
                                  {abi::kNetwork, "network"}}) {
    if ((routes & bit) != 0) names.append(names.empty() ? "" : ", ").append(name);
  }
  return names;
}

abi::ChannelState new_channel(const Settings& settings) {
  constexpr uint64_t kJustUnderWrap = UINT64_MAX - 2;
  abi::ChannelState channel{};
  if (settings.first_epoch != 0) {
    std::ranges::fill(channel.counters, kJustUnderWrap);
    std::ranges::fill(channel.arrivals, kJustUnderWrap);
  }
  return channel;
}

}  // namespace

Teams::Teams(Job& job, const HostCollective& world, const Gpu& gpu, const JobLayout& layout,
             const AddressSpace& address_space, Routes& routes, network::Meetings& meetings,
             std::function<void()> quiet)
    : job_(job),
      gpu_(gpu),
      layout_(layout),
      address_space_(address_space),
      routes_(routes),
      meetings_(meetings),
      quiet_(std::move(quiet)),
      teams_(abi::kMaxTeams) {
  const std::vector<int> shared =
      job.settings().map_peers ? address_space.domain() : std::vector{job.my_pe()};
  const auto predefine = [&](int handle, const std::vector<int>& members) -> const TeamLinks& {
    std::unique_ptr<Team> team;
    world.together([&] { team = build(world, members, handle, 1); });
    keep(std::move(team));
    return teams_[handle]->links;
  };
  for (int handle = 0; handle < kFirstTeams; ++handle)
    predefine(handle, handle == kSharedTeam ? shared : *job.launch_team(handle));

  // A PE that lacks the hardware for one of these is alone in it.
  const std::vector<int> alone{job.my_pe()};
  const std::vector<int>& domain = address_space.domain();
  predefine(kMulticastTeam, at(kSharedTeam).links.in_object ? shared : alone);
  const TeamLinks& by_endpoints = predefine(kEndpointTeam, routes.endpoints() != nullptr ? domain : alone);
  predefine(kMulticastEndpointTeam, by_endpoints.in_multicast_endpoint ? domain : alone);
}

Teams::~Teams() {
  for (const auto& team : teams_) {
    if (team) job_.watcher().remove_team(team->handle);
  }
}

Team* Teams::find(int handle) const {
  return handle >= 0 && handle < abi::kMaxTeams ? teams_[handle].get() : nullptr;
}

Team& Teams::at(int handle) const {
  if (Team* team = find(handle)) return *team;
  if (handle == kNoTeam) {
    throw Error(
        Status::invalid_value,
        "the team is NVSHMEM_TEAM_INVALID, which a split gives to non-members. Call this on members only.");
  }
  throw Error(Status::invalid_value,
              fmt::format("team {} is not a team of this PE: it was destroyed, or never made. "
                          "Pass a handle that a split returned on this PE.",
                          handle));
}

void Teams::Needs::add(const Needs& other) {
  taken |= other.taken;
  mailbox_bytes = std::max(mailbox_bytes, other.mailbox_bytes);
}

Teams::Needs Teams::my_needs(uint64_t mailbox_bytes) const {
  if (mailbox_bytes > kLargestMailbox) {
    throw Error(Status::invalid_value, fmt::format("a mailbox of {} bytes is too large. Ask for {} at most.",
                                                   mailbox_bytes, format_size(kLargestMailbox)));
  }
  Needs needs{{}, mailbox_bytes};
  for (const auto& team : teams_) {
    for (int i = 0; team && i < team->handles; ++i) needs.taken.set(team->handle + i);
  }
  return needs;
}

int Teams::split_strided(int parent, Triple triple, uint64_t mailbox_bytes) {
  return split(
      {job_.control(), at(parent).members, fmt::format("nvshmem_team_split_strided(team {})", parent)},
      triple, mailbox_bytes);
}

std::pair<int, int> Teams::split_2d(int parent, int row_length, uint64_t row_mailbox_bytes,
                                    uint64_t column_mailbox_bytes) {
  const HostCollective collective(
      job_.control(), at(parent).members,
      fmt::format("nvshmem_team_split_2d(team {}, xrange {})", parent, row_length));
  collective.barrier();
  if (row_length < 1)
    collective.fail(Status::invalid_value, fmt::format("xrange is {}. It must be positive.", row_length));
  row_length = std::min(row_length, collective.size());
  const int x = collective.rank() % row_length;
  const int row_start = collective.rank() - x;
  const int row = split(collective, {row_start, 1, std::min(row_length, collective.size() - row_start)},
                        row_mailbox_bytes);
  try {
    return {row, split(collective, {x, row_length, (collective.size() - x + row_length - 1) / row_length},
                       column_mailbox_bytes)};
  } catch (const SharedError&) {
    erase(row);
    throw;
  }
}

int Teams::split(const HostCollective& parent, Triple triple, uint64_t mailbox_bytes) {
  struct Proposal {
    Triple triple;
    bool member;
    Needs needs;
  };
  std::vector<int> ranks;
  const auto all = parent.gather<Proposal>([&] {
    ranks = ranks_of(triple, parent.size());
    return Proposal{triple, std::ranges::count(ranks, parent.rank()) != 0, my_needs(mailbox_bytes)};
  });
  for (int rank = 0; rank < parent.size(); ++rank) {
    if (!all[rank].member) continue;
    for (const int other : ranks_of(all[rank].triple, parent.size())) {
      if (all[other].triple == all[rank].triple) continue;
      parent.fail(
          Status::symmetry,
          fmt::format("PE {} passes {}, which includes PE {}, but that PE passes {}. The members of a new "
                      "team must pass the same triple.",
                      parent.members()[rank], to_text(all[rank].triple), parent.members()[other],
                      to_text(all[other].triple)));
    }
  }

  std::vector<int> members;
  Needs needs;
  if (!all[parent.rank()].member) ranks.clear();
  for (const int rank : ranks) {
    members.push_back(parent.members()[rank]);
    needs.add(all[rank].needs);
  }
  return create(parent, std::move(members), needs);
}

int Teams::join(uint64_t id, int size, int index, uint64_t mailbox_bytes) {
  if (size < 1 || size > job_.n_pes() || index < 0 || index >= size) {
    throw Error(
        Status::invalid_value,
        fmt::format(
            "npes is {} and the index {}. npes must be from 1 to {}, and the index from 0 to npes - 1.", size,
            index, job_.n_pes()));
  }
  const std::vector<int> members = job_.member_finder().meet(id, size, index);
  const HostCollective collective(job_.control(), members, fmt::format("nvshmemx_team_init(id {})", id));
  Needs needs;
  for (const Needs& theirs : collective.gather<Needs>([&] { return my_needs(mailbox_bytes); }))
    needs.add(theirs);
  const int handle = create(collective, members, needs);
  at(handle).unique_id = id;
  return handle;
}

/// Each of `everyone` builds a team of `members`, or none. Either all of those teams come to be or none does.
int Teams::create(const HostCollective& everyone, std::vector<int> members, const Needs& needs) {
  const int handles =
      std::max(1, static_cast<int>((needs.mailbox_bytes + layout_.area_bytes - 1) / layout_.area_bytes));
  int handle = abi::kFirstUserTeam;
  for (int next = handle; next < handle + handles && next < abi::kMaxTeams; ++next) {
    if (needs.taken[next]) handle = next + 1;
  }
  std::unique_ptr<Team> team;
  const auto build_mine = [&] {
    if (members.empty()) return;
    if (handle + handles > abi::kMaxTeams) {
      const std::string lack =
          handles == 1 ? fmt::format("none of the {} team handles is free on all members.", abi::kUserTeams)
                       : fmt::format(
                             "this mailbox takes the room of {} teams, and no {} team handles in a "
                             "row are free on all members.",
                             handles, handles);
      throw Error(Status::out_of_memory, lack + " Destroy teams that are no longer needed.");
    }
    team = build(everyone, std::move(members), handle, handles);
  };
  try {
    everyone.together(build_mine);
  } catch (const SharedError&) {
    if (team) clear_entry(handle);
    throw;
  }
  if (!team) return kNoTeam;
  keep(std::move(team));
  return handle;
}

/// The caller's agreement afterwards is what keeps members from using an area that a peer has yet to fill.
std::unique_ptr<Team> Teams::build(const HostCollective& everyone, std::vector<int> members, int handle,
                                   int handles) {
  auto team = std::make_unique<Team>();
  team->handle = handle;
  team->handles = handles;
  team->members = std::move(members);
  const HostCollective collective = everyone.among(team->members);
  const uint64_t offset = layout_.area_offset(handle);
  team->area_bytes = layout_.area_offset(handle + handles) - offset;
  if (handle >= kFirstTeams) team->area = address_space_.add(collective, offset, team->area_bytes);
  team->links = routes_.link(collective, handle < kFirstTeams ? address_space_.first_areas() : team->area,
                             offset, team->area_bytes);

  abi::TeamState& state = team->state;
  state.size = collective.size();
  state.rank = collective.rank();
  state.first_pe = team->members.front();
  state.rank_bits = std::bit_width((team->members.size() - 1) | 1);
  state.pe_stride = stride_of(team->members);
  const AreaParts parts = divide_area(team->area_bytes, state.size, handle == kWorldTeam);
  state.wide_rows = parts.wide_rows;
  state.narrow_rows = parts.narrow_rows;
  team->stream_share = {job_.settings().max_blocks, layout_.stream_threads(team->members),
                        layout_.stream_places(team->members), offset, parts};
  routes_.describe(team->links, state);
  fill_area(*team,
            (state.routes & abi::kNetwork) != 0 ? span_network(collective, *team) : abi::DomainTables{});
  gpu_.copy(&gpu_.tables()->teams[handle], &state, sizeof state);
  return team;
}

abi::DomainTables Teams::span_network(const HostCollective& collective, Team& team) {
  const uint64_t stamp =
      collective.gather<uint64_t>([&] { return uint64_t{++stamps_} * abi::kMaxPes + job_.my_pe(); }).front();
  std::vector<int> labels;
  for (const int pe : team.members) labels.push_back(address_space_.first_mapped_by(pe));
  const abi::DomainTables tables = tabulate_domains(team.members, labels, collective.rank(), stamp);
  team.in_meetings = meetings_.join(stamp, meeting_part_of(tables));
  return tables;
}

void Teams::fill_area(const Team& team, const abi::DomainTables& across) const {
  const auto head = std::make_unique<abi::AreaHead>();
  head->across = across;
  std::ranges::fill(head->channels, new_channel(job_.settings()));
  std::ranges::transform(team.members, head->members, [](int pe) { return static_cast<int16_t>(pe); });
  const std::vector<abi::Progress> progress(std::size(head->channels), {job_.settings().first_epoch, 0});

  char* area = address_space_.local() + layout_.area_offset(team.handle);
  gpu_.zero(area + sizeof *head, team.stream_share.area.scratch_offset - sizeof *head);
  gpu_.synchronize();  // if a copy fails, the area is unmapped at once
  gpu_.copy(area, head.get(), sizeof *head);
  gpu_.copy(gpu_.tables()->live.progress[team.handle], progress.data(), std::span(progress).size_bytes());
}

void Teams::keep(std::unique_ptr<Team> team) {
  const int handle = team->handle;
  job_.watcher().add_team(handle, team->members);
  if (team->state.rank == 0 && log::enabled(log::Level::info)) {
    log::info(fmt::format("team {} of {} has the routes: {}", handle, log::name_pes(team->members),
                          name_routes(team->state.routes)));
  }
  teams_[handle] = std::move(team);
}

void Teams::destroy(int handle, bool kernels_have_ended) {
  const Team& team = at(handle);
  if (handle < abi::kFirstUserTeam) {
    throw Error(Status::invalid_value,
                fmt::format("team {} is predefined. Destroy only teams that the program made.", handle));
  }
  const diagnosis::AwaitingTeam awaiting(job_.host_activity(), diagnosis::HostActivity::kEveryTeam);
  const HostCollective collective(job_.control(), team.members,
                                  fmt::format("nvshmem_team_destroy(team {})", handle));
  collective.together([&] {
    if (!kernels_have_ended) HEDDLE_CU(CtxSynchronize);
    quiet_();
  });
  erase(handle);
}

void Teams::erase(int handle) {
  job_.watcher().remove_team(handle);
  teams_[handle].reset();
  clear_entry(handle);
}

void Teams::clear_entry(int handle) const {
  gpu_.zero(&gpu_.tables()->teams[handle], sizeof(abi::TeamState));
  gpu_.synchronize();
}

void Teams::publish_ends() {
  // Kernels may be running on the team, so only the ends are written, which lie side by side.
  for (const auto& team : teams_) {
    if (!team) continue;
    routes_.describe(team->links, team->state);
    const uint64_t ends[] = {team->state.multicast_end, team->state.endpoint_end};
    if (ends[0] != 0 || ends[1] != 0)
      gpu_.copy(&gpu_.tables()->teams[team->handle].multicast_end, ends, sizeof ends);
  }
}

}  // namespace heddle::runtime
