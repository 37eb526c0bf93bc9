#include "runtime/teams/teams.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/cuda/driver.hpp"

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
int16_t stride_of(const std::vector<int>& members) {
  const int stride = members.size() > 1 ? members[1] - members[0] : 1;
  for (size_t i = 1; i < members.size(); ++i) {
    if (members[i] - members[i - 1] != stride) return 0;
  }
  return static_cast<int16_t>(stride);
}

std::string name_routes(uint16_t routes) {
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

abi::ChannelState first_channel_state(const Settings& settings) {
  constexpr uint64_t kJustUnderWrap = UINT64_MAX - 2;
  abi::ChannelState channel{};
  channel.epoch = settings.first_epoch;
  if (settings.first_epoch != 0) std::ranges::fill(channel.arrivals, kJustUnderWrap);
  return channel;
}

}  // namespace

Teams::Teams(Job& job, const HostCollective& world, const Gpu& gpu, const JobLayout& layout,
             const AddressSpace& address_space, Routes& routes, std::function<void()> quiet)
    : job_(job),
      gpu_(gpu),
      layout_(layout),
      address_space_(address_space),
      routes_(routes),
      quiet_(std::move(quiet)),
      teams_(abi::kMaxTeams) {
  const std::vector<int> shared =
      job.settings().map_peers ? address_space.domain() : std::vector{job.my_pe()};
  for (int handle = 0; handle < kPredefinedTeams; ++handle) {
    std::unique_ptr<Team> team;
    world.together(
        [&] { team = build(world, handle == kSharedTeam ? shared : *job.launch_team(handle), handle); });
    keep(std::move(team));
  }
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

Teams::Slots Teams::taken_slots() const {
  Slots taken;
  for (int handle = 0; handle < abi::kMaxTeams; ++handle) taken[handle] = teams_[handle] != nullptr;
  return taken;
}

int Teams::split_strided(int parent, Triple triple) {
  return split(
      {job_.control(), at(parent).members, fmt::format("nvshmem_team_split_strided(team {})", parent)},
      triple);
}

std::pair<int, int> Teams::split_2d(int parent, int row_length) {
  const HostCollective collective(
      job_.control(), at(parent).members,
      fmt::format("nvshmem_team_split_2d(team {}, xrange {})", parent, row_length));
  collective.barrier();
  if (row_length < 1)
    collective.fail(Status::invalid_value, fmt::format("xrange is {}. It must be positive.", row_length));
  row_length = std::min(row_length, collective.size());
  const int x = collective.rank() % row_length;
  const int row_start = collective.rank() - x;
  const int row = split(collective, {row_start, 1, std::min(row_length, collective.size() - row_start)});
  try {
    return {row, split(collective, {x, row_length, (collective.size() - x + row_length - 1) / row_length})};
  } catch (const SharedError&) {
    erase(row);
    throw;
  }
}

int Teams::split(const HostCollective& parent, Triple triple) {
  struct Proposal {
    Triple triple;
    bool member;
    Slots taken;
  };
  std::vector<int> ranks;
  const auto all = parent.gather<Proposal>([&] {
    ranks = ranks_of(triple, parent.size());
    return Proposal{triple, std::ranges::count(ranks, parent.rank()) != 0, taken_slots()};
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
  Slots taken;
  if (!all[parent.rank()].member) ranks.clear();
  for (const int rank : ranks) {
    members.push_back(parent.members()[rank]);
    taken |= all[rank].taken;
  }
  return create(parent, std::move(members), taken);
}

int Teams::join(uint64_t id, int size, int index) {
  if (size < 1 || size > job_.n_pes() || index < 0 || index >= size) {
    throw Error(
        Status::invalid_value,
        fmt::format(
            "npes is {} and the index {}. npes must be from 1 to {}, and the index from 0 to npes - 1.", size,
            index, job_.n_pes()));
  }
  const std::vector<int> members = job_.member_finder().meet(id, size, index);
  const HostCollective collective(job_.control(), members, fmt::format("nvshmemx_team_init(id {})", id));
  Slots taken;
  for (const Slots& theirs : collective.gather<Slots>([&] { return taken_slots(); })) taken |= theirs;
  const int handle = create(collective, members, taken);
  at(handle).unique_id = id;
  return handle;
}

/// Each of `everyone` builds a team of `members`, or none. Either all of those teams come to be or none does.
int Teams::create(const HostCollective& everyone, std::vector<int> members, const Slots& taken) {
  int handle = 0;
  while (handle < abi::kMaxTeams && taken[handle]) ++handle;
  std::unique_ptr<Team> team;
  const auto build_mine = [&] {
    if (members.empty()) return;
    if (handle == abi::kMaxTeams) {
      throw Error(Status::out_of_memory,
                  fmt::format("none of the {} team handles is free on all members. Destroy "
                              "teams that are no longer needed.",
                              abi::kMaxTeams));
    }
    team = build(everyone, std::move(members), handle);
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
std::unique_ptr<Team> Teams::build(const HostCollective& everyone, std::vector<int> members, int handle) {
  auto team = std::make_unique<Team>();
  team->handle = handle;
  team->members = std::move(members);
  team->stream_blocks = layout_.stream_blocks(team->members);
  const HostCollective collective = everyone.among(team->members);
  const uint64_t offset = handle * layout_.area_bytes;
  const bool predefined = handle < kPredefinedTeams;
  if (!predefined) team->area = address_space_.add(collective, offset, layout_.area_bytes);
  team->links = routes_.link(collective, predefined ? address_space_.predefined_areas() : team->area, offset);

  abi::TeamState& state = team->state;
  state.size = static_cast<int16_t>(collective.size());
  state.rank = static_cast<int16_t>(collective.rank());
  state.first_pe = static_cast<int16_t>(team->members.front());
  state.pe_stride = stride_of(team->members);
  state.small_slot_bytes =
      static_cast<uint16_t>(abi::slot_bytes(abi::small_mailbox_bytes(job_.n_pes()), collective.size()));
  state.large_slot_bytes = abi::slot_bytes(abi::kLargeMailboxBytes, collective.size());
  state.first_channel = first_channel_state(job_.settings());
  routes_.describe(team->links, state);
  fill_area(*team);
  gpu_.copy(&gpu_.tables()->teams[handle], &state, sizeof state);
  return team;
}

void Teams::fill_area(const Team& team) const {
  std::vector<char> tail(abi::kAreaTailBytes);
  const auto write = [&](uint32_t from_end, size_t at, const auto& value) {
    std::memcpy(&tail[tail.size() - from_end + at], &value, sizeof value);
  };
  const abi::ChannelState& start = team.state.first_channel;
  for (size_t channel = 0; channel < abi::kChannels; ++channel) {
    write(abi::kChannelStatesFromEnd, channel * sizeof start, start);
    write(abi::kCountersFromEnd, channel * abi::kCounterBytes, start.arrivals);
  }
  for (size_t rank = 0; rank < team.members.size(); ++rank) {
    write(abi::kMembersFromEnd, rank * sizeof(int16_t), static_cast<int16_t>(team.members[rank]));
  }
  char* area = address_space_.local() + team.handle * layout_.area_bytes;
  const size_t mailboxes = layout_.area_bytes - tail.size();
  gpu_.zero(area, mailboxes);
  gpu_.synchronize();  // if the copy fails, the area is unmapped at once
  gpu_.copy(area + mailboxes, tail.data(), tail.size());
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

void Teams::destroy(int handle) {
  const Team& team = at(handle);
  if (handle < kPredefinedTeams) {
    throw Error(Status::invalid_value,
                fmt::format("team {} is predefined. Destroy only teams that the program made.", handle));
  }
  const HostCollective collective(job_.control(), team.members,
                                  fmt::format("nvshmem_team_destroy(team {})", handle));
  collective.together([&] {
    HEDDLE_CU(CtxSynchronize);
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
  // Kernels may be running on the team, so only the ends are written.
  static_assert(offsetof(abi::TeamState, endpoint_end) ==
                offsetof(abi::TeamState, multicast_end) + sizeof(uint64_t));
  for (const auto& team : teams_) {
    if (!team) continue;
    routes_.describe(team->links, team->state);
    const uint64_t ends[] = {team->state.multicast_end, team->state.endpoint_end};
    if (ends[0] != 0 || ends[1] != 0)
      gpu_.copy(&gpu_.tables()->teams[team->handle].multicast_end, ends, sizeof ends);
  }
}

}  // namespace heddle::runtime
