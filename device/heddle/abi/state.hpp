// The plain structs that the runtime fills and kernels read.
//
// Every PE owns one *span* of addresses: team areas first, at `handle * area_bytes`, then the heap.
// A remote address is (PE, offset into its span). Mapped spans lie `State::span` apart in PE order,
// and multicast objects and logical endpoints use the same offsets.
#pragma once

#include <heddle/abi/call.hpp>

namespace heddle::abi {

struct Reports;
struct Network;

inline constexpr int kMaxPes = 1024;
inline constexpr int kMaxTeams = 1024;
inline constexpr int kChannels = 256;
inline constexpr int kTunedScopes = 3;  ///< thread, warp, and block for everything wider

/// One member's private record of a channel. All zero in a new team, but for `epoch`, which may start
/// anywhere.
struct alignas(64) ChannelState {
  uint32_t epoch;        ///< the last round taken
  uint32_t since_scrub;  ///< rounds since the mailbox was last cleared; saturates
  Call call;             ///< the last call entered
  uint64_t arrivals[2];  ///< what each multicast counter read at the end of its last round
};

// A team's area, zeroed before any member learns that the team exists:
//   the mailbox of channel 0 | the mailboxes of the other channels | kChannels ChannelStates |
//   kChannels pairs of multicast counters | the members' world PEs, as int16_t in team order
inline constexpr uint32_t kLargeMailboxBytes = 2U << 20;
/// Per channel: two 8-byte multicast counters, then the word on which the local blocks of a grid meet.
inline constexpr uint32_t kCounterBytes = 32;
inline constexpr uint32_t kAreaTailBytes = kChannels * (sizeof(ChannelState) + kCounterBytes) + kMaxPes * 2;
inline constexpr uint32_t kMembersFromEnd = kMaxPes * 2;
inline constexpr uint32_t kCountersFromEnd = kMembersFromEnd + kChannels * kCounterBytes;
inline constexpr uint32_t kChannelStatesFromEnd = kAreaTailBytes;

#ifndef __CUDACC_RTC__  // which takes no host functions
/// The mailbox of each channel but the first: 128 bytes per sender at least, and what fills 4 MiB for small
/// jobs.
constexpr uint32_t small_mailbox_bytes(int n_pes) { return n_pes <= 62 ? 7936U : 128U * uint32_t(n_pes); }
/// The fewest bytes of an area. The runtime rounds it up to its mapping and binding granularity.
constexpr uint32_t least_area_bytes(int n_pes) {
  return kLargeMailboxBytes + (kChannels - 1) * small_mailbox_bytes(n_pes) + kAreaTailBytes;
}
/// A mailbox is two buffers of one slot per member.
constexpr uint32_t slot_bytes(uint32_t mailbox_bytes, int team_size) {
  return mailbox_bytes / 2 / uint32_t(team_size) / 32 * 32;
}
#endif

/// What the members of a team agreed that it may use.
enum TeamRoutes : uint16_t {
  kMapped = 1,             ///< every member maps every other
  kMulticast = 2,          ///< collectives use `TeamState::multicast`; implies kMapped
  kEndpoints = 4,          ///< every member reaches every other's unicast endpoint
  kMulticastEndpoint = 8,  ///< `TeamState::multicast_endpoint` is valid; implies kEndpoints
  kNetwork = 16,           ///< some pair of members has only the network between them
  kForceFabric = 32,       ///< HEDDLE_ROUTE=fabric: every call with staging uses endpoints
  kForceBulk = 64,         ///< HEDDLE_ROUTE=bulk: every call with staging uses the bulk engine
};

/// Indexed by team handle, which is the same on all members. `size` is 0 where this PE has no such team.
struct alignas(128) TeamState {
  int16_t size;
  int16_t rank;
  int16_t first_pe;
  int16_t pe_stride;  ///< 0: irregular, so read the members from the area
  uint16_t routes;    ///< TeamRoutes
  uint16_t small_slot_bytes;
  uint32_t large_slot_bytes;
  char* multicast;         ///< offset 0 of the multicast mapping, or null; set even if kMulticast is not
  uint64_t multicast_end;  ///< the team's area, and heap offsets below this, are bound on all members
  uint64_t endpoint_end;   ///< likewise for the unicast endpoints and the multicast endpoint
  uint32_t multicast_endpoint;
  ChannelState first_channel;  ///< stands here so that it loads together with the fields above
};

/// A thread polls this many members at once, so a smaller team is no quicker and counts as this many.
inline constexpr int kLeastCountedMembers = 4;

/// Crossovers in bytes, equal on all PEs.
struct Tuning {
  uint32_t mailbox[kTunedScopes];   ///< alltoall, fcollect, reducescatter: one shot while bytes * members fit
  uint32_t one_shot[kTunedScopes];  ///< reduce, broadcast: one shot while bytes * members fit
  uint32_t two_shot[kTunedScopes];  ///< reduce, broadcast: else two shots while bytes fit
  uint32_t fabric;                  ///< `auto` takes endpoints from this size on, given staging
};

/// What changes after init; in device memory.
struct Live {
  uint64_t heap_bytes;       ///< mapped on this PE, from `State::heap`
  uint32_t failure_claimed;  ///< zero at init, as is the rest
  uint32_t wait_ticks[64];   ///< when each slot of Reports::waits was last written
  uint32_t staging_locks[64];
};

enum Reach : uint8_t { kReachMapped = 1, kReachEndpoint = 2, kReachNetwork = 4 };

/// Written once per init into every translation unit's constant block; all zero outside init and finalize.
struct State {
  char* local;  ///< this PE's span
  char* heap;
  uint64_t span;
  TeamState* teams;  ///< kMaxTeams entries
  Live* live;
  Reports* reports;      ///< pinned host memory
  const uint8_t* reach;  ///< Reach bits for each PE; this PE itself is always mapped
  Network* network;      ///< null unless some pair of PEs in the job needs the network
  int32_t my_pe;
  int32_t n_pes;
  uint32_t area_bytes;
  uint32_t small_mailbox_bytes;
  uint32_t epoch_mask;  ///< the bits of an epoch that a flag holds: 0xffff, or as few as 0x7 to test wraps
  uint32_t first_endpoint;  ///< PE p's unicast endpoint is this + p
  bool all_mapped;          ///< this PE maps every PE
  bool deterministic;       ///< keep floating-point reductions off the switch
  bool own_endpoint;        ///< a PE may address its own unicast endpoint
  bool counted_endpoints;   ///< the endpoints take counted writes
  Tuning tuning;
};

}  // namespace heddle::abi
