// What every collective does around its algorithm:
//   1. Sync the group, load the team and its channel, and check the arguments.
//   2. Plan, and scrub the mailbox if that is due.
//   3. Run the algorithm. It commits the call to the channel once its first stores are out, and ends with a
//      sync of the group.
// A grid does this with each of its blocks, on a channel and a share of the message each.
#pragma once

#include <heddle/collectives/plan.cuh>
#include <heddle/collectives/scrub.cuh>
#include <heddle/collectives/share.cuh>
#include <heddle/primitives/parked.cuh>
#include <heddle/routes/multimem.cuh>
#include <heddle/routes/network.cuh>
#include <heddle/routes/staged.cuh>
#include <heddle/staging.cuh>

namespace heddle::detail {

/// The grid of a kernel that is one stream collective: the stream orders it against all other work.
struct StreamGrid : Grid {
  static constexpr abi::Scope scope = abi::Scope::stream;
};

/// What a direct algorithm works from. It takes this by reference, and so reads each field from the stack
/// when it needs it: the moves get the registers, and a kernel's count is that of its deepest call.
template <class Route>
struct Direct {
  Route route;
  Exchange x;
  Share share;
  char* dst;
  const char* src;
  uint64_t bytes;
};

/// A call under way in one group, as its algorithm sees it.
template <class Group, class Stage>
struct Running {
  Group group;
  Exchange x;
  Share share;
  Stage staging;
  abi::Call call;
  uint32_t since_scrub;

  /// Takes the call's `rounds` on the channel. Every algorithm calls this once, before it first waits and
  /// before it writes the destination.
  HEDDLE_DEVICE void commit(uint32_t rounds) const {
    group.sync();  // all threads have read the old epoch and, if they have sent, their source
    if (group.rank() != group.size() - 1) return;
    abi::ChannelState& channel = x.team.channel_state();
    constexpr uint32_t kLongOverdue = 1U << 20;
    channel.epoch = call.epoch + rounds;
    channel.since_scrub = since_scrub < kLongOverdue ? since_scrub + rounds : since_scrub;
    if constexpr (kChecks) channel.call = call;
  }

  /// Runs `algorithm(route)` with the planned route.
  template <bool kFitsSwitch = true, class OverNetwork = NetworkRoute, class Algorithm>
  HEDDLE_DEVICE void with_route(Algorithm algorithm) const {
    if constexpr (meta::is_same_v<Stage, Staging>) {
      if (call.route == abi::Route::fabric || call.route == abi::Route::bulk) {
        return algorithm(StagedRoute(staging, call.route));
      }
    }
    if constexpr (kFitsSwitch && instr::kHasMultimem) {
      if (call.route == abi::Route::multimem) return algorithm(MultimemRoute{});
    }
    if constexpr (!meta::is_same_v<OverNetwork, PeerRoute>) {
      if (HEDDLE_UNLIKELY(call.route == abi::Route::network)) return algorithm(OverNetwork{});
    }
    algorithm(PeerRoute{});
  }

  /// Runs `algorithm(direct)` with the planned route.
  template <bool kFitsSwitch = true, class Algorithm>
  HEDDLE_DEVICE void run_direct(const Request& request, Algorithm algorithm) const {
    with_route<kFitsSwitch>([&](auto route) {
      Direct<decltype(route)> job{
          route,          x, share, static_cast<char*>(request.dst), static_cast<const char*>(request.src),
          request.bytes()};
      algorithm(job);
    });
  }
};

/// Why a team that is neither mapped nor networked cannot take this call.
HEDDLE_DEVICE abi::Fault why_no_route(const Exchange& x, bool staged) {
  if (!x.has(abi::kEndpoints) || (staged && instr::kHasFabric)) return abi::Fault::unreachable;
  return staged ? abi::Fault::no_fabric_code : abi::Fault::needs_staging;
}

/// A round of flags rewrites the word that the next but one polls. Lines beyond it are written only now and
/// then, and so is that word where most rounds go by the multicast counter.
HEDDLE_DEVICE bool may_find_old_flags(Plan plan, const Exchange& x) {
  return plan.algorithm == abi::Algorithm::one_shot || plan.algorithm == abi::Algorithm::two_shot ||
         (x.has(abi::kMapped) && x.has(abi::kMulticast) && plan.route != abi::Route::multimem);
}

/// `blocks` is how many blocks make the call, of which `group` is number `block`.
template <abi::Scope kScope, class Group, class Stage, class Algorithm>
HEDDLE_DEVICE void run_in_group(Group group, Team team, const TeamShape& shape, const Request& request,
                                Stage staging, uint32_t block, uint32_t blocks, Algorithm algorithm) {
  constexpr bool kStaged = meta::is_same_v<Stage, Staging>;
  Running<Group, Stage> run{group, {team, shape, 0, 0}, {}, staging, request.describe(kScope), 0};
  const Plan plan = choose_plan(request, kScope, run.x, kStaged);
  if constexpr (kScope == abi::Scope::grid || kScope == abi::Scope::stream) {
    const auto channels = static_cast<uint32_t>(abi::kChannels - team.channel());
    const bool spread = plan.algorithm == abi::Algorithm::direct;
    const uint32_t working = spread ? useful_blocks(request.kind, request.bytes(), shape.size,
                                                    blocks < channels ? blocks : channels)
                                    : 1;
    if (block >= working) return;
    run.share = share_of(static_cast<int>(block), static_cast<int>(working));
    run.x.team = team.on_channel(team.channel() + static_cast<int>(block));
    run.call.last_block = static_cast<uint8_t>(working - 1);
  }
  abi::ChannelState& channel = run.x.team.channel_state();
  run.call.algorithm = plan.algorithm;
  run.call.route = plan.route;
  run.call.staged = kStaged;
  run.call.epoch = channel.epoch;
  run.since_scrub = channel.since_scrub;
  run.x.epoch = run.call.epoch;
  run.x.hash = hash_of(run.call, request);

  if (HEDDLE_UNLIKELY(plan.route == abi::Route::network && !run.x.has(abi::kNetwork))) {
    fail(why_no_route(run.x, kStaged), run.call, team.handle(), 0);
  }
  const bool by_counter_if_any = instr::kHasMultimem && !kStaged && !request.has_payload();  // a constant
  if (HEDDLE_UNLIKELY(!by_counter_if_any && may_find_old_flags(plan, run.x) &&
                      scrub_is_due(run.since_scrub))) {
    run.since_scrub = 0;
    run.commit(0);  // so that a member that never comes can be told which call waits for it
    scrub(group, run.x.team);
  }
  algorithm(run);
}

struct GridPlace {
  Team team;
  uint32_t block;
  uint32_t blocks;
};

/// The barrier of a grid's blocks on one PE. Block 0 adds what the others leave missing from 2^32, so the
/// upper half of the counter steps once all have come, whatever their number.
HEDDLE_OUTLINE void meet_blocks(GridPlace place) {
  const Team team = place.team;
  Block::sync();
  if (Block::rank() == 0) {
    uint64_t* counter = team.counters() + 2;
    instr::fence_device();  // this block's accesses before its arrival
    const uint64_t addend = place.block == 0 ? (uint64_t{1} << 32) - (place.blocks - 1) : 1;
    const uint64_t before = instr::atomic<instr::Atomic::add>(counter, addend);
    wait_until([&] { return (instr::load_relaxed(counter) ^ before) >> 32 != 0; },
               [&] { return Exchange{team, {}, 0, 0}.site(-1, abi::Awaited::blocks); });
    instr::fence_device();  // the other blocks' accesses before this block's next
  }
  Block::sync();
}

/// Runs `algorithm(running)` as one collective call.
template <class Group, class Stage, class Algorithm>
HEDDLE_DEVICE void run_collective(Group group, Team team, const Request& request, Stage staging,
                                  Algorithm algorithm) {
  HEDDLE_REQUIRE_GROUP(Group);
  if constexpr (meta::is_base_of_v<Grid, Group>) {
    constexpr bool kMeets = Group::scope == abi::Scope::grid;
    const TeamShape shape = checked_shape(request, Group::scope, team);
    const Parked<GridPlace> place({team, group.block(), group.blocks()});
    if (kMeets) meet_blocks(place.get());  // any block may have written the source
    run_in_group<Group::scope>(Block{}, team, shape, request, staging_for(Block{}, staging), group.block(),
                               group.blocks(), algorithm);
    if (kMeets) meet_blocks(place.get());  // any block may read the destination
  } else {
    group.sync();  // any thread may have written the source, or taken the channel's last round
    const TeamShape shape = checked_shape(request, Group::scope, team);
    run_in_group<Group::scope>(group, team, shape, request, staging_for(group, staging), 0, 1, algorithm);
  }
}

}  // namespace heddle::detail
