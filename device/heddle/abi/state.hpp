// The plain structs that the runtime fills and kernels read.
//
// Every PE owns one *span* of addresses: the teams' areas first, then the heap. A remote address is
// (PE, offset into its span). Mapped spans lie a constant distance apart in PE order, and multicast objects
// and logical endpoints use the same offsets.
#pragma once

#include <heddle/abi/call.hpp>

namespace heddle::abi {

struct Reports;
struct Network;
struct Ring;
struct TraceLog;

/// Kernels and the library work together only if this is equal. Raise it with any change to a struct of abi/
/// or to what kernels write to each other.
inline constexpr uint32_t kProtocol = 15;

inline constexpr int kMaxPes = 1024;
inline constexpr int kFirstUserTeam = 9;  ///< NVSHMEM's predefined teams have handles below this
inline constexpr int kUserTeams = 1020;
inline constexpr int kMaxTeams = kFirstUserTeam + kUserTeams;
inline constexpr int kTeamBits = 11;  ///< of a handle, where it shares a word
static_assert(kMaxTeams <= 1 << kTeamBits);
inline constexpr int kChannels = 256;
inline constexpr int kWideChannels = 32;  ///< the first channels, which share most of a team's mailbox memory
/// Behind the others, for the blocks of a stream call beyond its first.
inline constexpr int kStreamChannels = 128;
inline constexpr int kTunedScopes = 4;  ///< thread, warp, block for all wider groups, and stream

/// The heap starts at a multiple of 2 MiB.
inline constexpr int kHeapPageBits = 21;

/// What a channel's last user leaves for the next.
struct alignas(8) Progress {
  uint32_t epoch;  ///< the last round taken
  uint32_t opens;  ///< what ChannelState::opens should read; odd if the channel was closed inside a round
};
inline constexpr uint32_t kOneOpen = 2;

/// One member's record of a channel.
struct alignas(128) ChannelState {
  Call call;              ///< the last call entered; that of channel 0 is TeamState::last_call
  uint64_t counters[2];   ///< to which members add through the switch, in even and in odd rounds
  uint64_t arrivals[2];   ///< what each counter reads at the end of its latest round
  uint64_t grid_counter;  ///< on which the local blocks of a grid meet
  uint32_t opens;         ///< each group that opens the channel adds kOneOpen
  uint32_t timed_out;     ///< how the threads of a group agree on the result of a wait with a time limit
  uint32_t position;      ///< how they learn where their units lie in the network's ring
  uint32_t shots;         ///< the short calls that have crossed the network
};

/// A team's members, divided into groups. The groups stand in the order of their lowest ranks.
struct Grouping {
  int16_t groups;
  int16_t own_group;
  int16_t own_place;            ///< this member's, in that group
  int16_t starts[kMaxPes + 1];  ///< of each group in `ranks`, and then the end of the last
  int16_t ranks[kMaxPes];       ///< group by group, and rising within each
  int16_t pes[kMaxPes];         ///< of those ranks
  int16_t group_of[kMaxPes];    ///< by rank
};

/// Of a team that spans the network. The members in a *domain* map each other.
struct DomainTables {
  uint64_t stamp;        ///< tells the team from every other that its members have had
  uint32_t pairs_apart;  ///< the ordered pairs of members in different domains
  int16_t smallest;      ///< this and the next: the size of a domain
  int16_t largest;
  Grouping domains;
  Grouping runs;  ///< of adjacent ranks in one domain
};

inline constexpr int kMostRowParts = 64;

/// Where the free positions of the network's ring end: a lap after the oldest request that is not complete.
struct alignas(8) RingRoom {
  uint32_t announced;  ///< by the proxy, in steps
  /// For `quiet`, which brings it up to date. The proxy sets it too, or without a `quiet` it would fall 2^31
  /// behind, and then seem ahead.
  uint32_t recent;
};

/// How a team's area starts. The channels' mailboxes follow, zeroed before any member learns of the team.
struct AreaHead {
  ChannelState channels[kChannels + kStreamChannels];
  int16_t members[kMaxPes];  ///< world PEs, in team order
  /// Through these, the blocks of a stream call that share a row of a norm add it up. Zero between calls.
  uint64_t row_parts[kStreamChannels][kMostRowParts];
  DomainTables across;  ///< zero unless the team has kNetwork
  RingRoom ring_room;   ///< in the world's area
};

/// A mailbox is two buffers of *rows*, and a row has one cell for each sender. The first row holds flags.
inline constexpr uint32_t kCellBytes = 128;
inline constexpr uint32_t kLeastRows = 2;

/// What the members of a team agreed that it may use.
enum TeamRoutes : uint16_t {
  kMapped = 1,             ///< every member maps every other
  kMulticast = 2,          ///< barriers use `TeamState::multicast`; implies kMapped
  kEndpoints = 4,          ///< every member reaches every other's unicast endpoint
  kMulticastEndpoint = 8,  ///< `TeamState::multicast_endpoint` is valid; implies kEndpoints
  kNetwork = 16,           ///< some pair of members has only the network between them
  kForceFabric = 32,       ///< HEDDLE_ROUTE=fabric: every call with staging uses endpoints
  kForceBulk = 64,         ///< HEDDLE_ROUTE=bulk: every call with staging uses the bulk engine
  kSmall = 128,            ///< mapped, regular, and of at most kSmallTeam members
  kMulticastData = 256,    ///< messages use the switch too. A pair's would cross more links than with peers
  kLargeByFabric = 512,    ///< calls with staging use endpoints from `Tuning::fabric` on; implies kEndpoints
};
/// As many as one NVLink baseboard has, and as a thread polls at once.
inline constexpr int kSmallTeam = 8;

/// What never changes in a team, in whole registers. All zero where this PE has no such team.
struct alignas(16) TeamShape {
  int32_t size;
  int32_t rank;
  int32_t first_pe;
  int32_t pe_stride;  ///< 0: irregular, so read the members from the area
  uint32_t routes;    ///< TeamRoutes
  uint32_t wide_rows;
  uint32_t narrow_rows;  ///< in a buffer of each channel from kWideChannels on
  uint32_t rank_bits;    ///< the fewest that hold every rank, and one at least
};

/// Indexed by team handle, which is the same on all members.
struct alignas(128) TeamState : TeamShape {
  char* multicast;         ///< offset 0 of the multicast mapping, or null; set even if kMulticast is not
  uint64_t multicast_end;  ///< the team's area, and heap offsets below this, are bound on all members
  uint64_t endpoint_end;   ///< likewise for the unicast endpoints and the multicast endpoint
  uint32_t multicast_endpoint;
  alignas(64) Call last_call;  ///< on channel 0; here so that the host reads all teams' in one copy
};

/// By one thread, for a flag or a unit of 8 bytes from each.
inline constexpr int kMembersPolledAtOnce = 4;
/// A smaller team is no quicker, so the crossovers count it as this many.
inline constexpr int kLeastCountedMembers = kMembersPolledAtOnce;
/// A message that needs more rounds of a channel's mailbox than this goes direct, if it can.
inline constexpr uint32_t kMostChosenRounds = 4;

/// Crossovers in bytes, equal on all PEs.
struct Tuning {
  uint32_t mailbox[kTunedScopes];   ///< alltoall, fcollect, reducescatter: one shot while bytes * members fit
  uint32_t one_shot[kTunedScopes];  ///< reduce, broadcast: one shot while bytes * members fit
  uint32_t two_shot[kTunedScopes];  ///< reduce, broadcast: else two shots while bytes fit
  uint32_t fabric;                  ///< `auto` takes endpoints from this size on, given staging
  uint32_t pull;  ///< reduce on a stream: pull while the bytes that a member reads from the others fit
};

/// What changes after init; in device memory.
struct Live {
  uint64_t heap_bytes;       ///< mapped on this PE, from `State::heap`
  uint32_t failure_claimed;  ///< zero at init, as is the rest
  uint32_t wait_ticks[65];   ///< when each slot of Reports::waits was last written
  uint32_t staging_locks[64];
  /// Not in the areas, so that it may be read before the team is known to exist.
  Progress progress[kMaxTeams][kChannels + kStreamChannels];
};

enum Reach : uint8_t { kReachMapped = 1, kReachEndpoint = 2 };

/// Written once per init into every translation unit's constant block; zero outside init and finalize.
struct State {
  uint32_t protocol = kProtocol;
  uint32_t team_handles = 0;  ///< kMaxTeams
  char* local = nullptr;      ///< this PE's span
  TeamShape world{};          ///< a copy, which a kernel reads without waiting for memory
  char* heap = nullptr;
  uint64_t span = 0;
  TeamState* teams = nullptr;
  Live* live = nullptr;
  Reports* reports = nullptr;      ///< pinned host memory
  const uint8_t* reach = nullptr;  ///< Reach bits for each PE; this PE itself is always mapped
  Network* network = nullptr;      ///< null unless some pair of PEs in the job needs the network
  Ring* ring = nullptr;            ///< likewise
  int32_t my_pe = 0;
  int32_t n_pes = 0;
  int32_t first_mapped_pe = 0;  ///< this and the next: the run of mapped PEs around this one
  uint32_t mapped_pes = 0;
  uint32_t pe_distance =
      0;  ///< between mapped spans, in units of 4 GiB: only an address's upper half differs
  uint32_t world_area_cells = 0;
  uint32_t area_cells = 0;  ///< of the other teams; one with more mailbox takes the next handles' areas too
  uint32_t epoch_mask =
      0;  ///< the bits of an epoch that a flag holds: 0xffff, or as few as 0x7 to test wraps
  uint32_t first_endpoint = 0;     ///< PE p's unicast endpoint is this + p
  bool maps_others = false;        ///< this PE maps some that lie outside that run
  bool deterministic = false;      ///< keep floating-point reductions off the switch
  bool counted_endpoints = false;  ///< the endpoints take counted writes
  bool takes_loans = false;        ///< nvshmemx_give_smem has an effect
  Tuning tuning{};
  TraceLog* trace = nullptr;
  uint32_t trace_events = 0;  ///< 0 unless the job is traced
};

/// Counted in cells, so that it fits a register.
HEDDLE_ABI_FUNCTION uint32_t area_start(uint32_t handle, uint32_t world_area_cells, uint32_t area_cells) {
  return handle == 0 ? 0 : world_area_cells + (handle - 1) * area_cells;
}

struct MailboxPlace {
  uint32_t cell;  ///< the first, in the span
  uint32_t rows;  ///< in each buffer
};
/// Of a channel below kChannels, in the area that starts at cell `area`.
HEDDLE_ABI_FUNCTION MailboxPlace mailbox_of(const TeamShape& shape, uint32_t area, uint32_t channel) {
  const uint32_t wide = channel < kWideChannels ? channel : kWideChannels;
  const uint32_t rows_before = 2 * (wide * shape.wide_rows + (channel - wide) * shape.narrow_rows);
  return {area + uint32_t{sizeof(AreaHead) / kCellBytes} + rows_before * shape.size,
          channel < kWideChannels ? shape.wide_rows : shape.narrow_rows};
}

}  // namespace heddle::abi
