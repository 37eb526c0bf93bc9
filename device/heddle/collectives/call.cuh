// What every collective does around its algorithm:
//   1. Sync the group, load the team and its channel, and check the arguments.
//   2. Plan, and scrub the mailbox if that is due.
//   3. Run the algorithm. It commits the call to the channel once its first stores are out, and ends with a
//      sync of the group.
// A grid does this with each of its blocks, on a channel and a share of the message each.
#pragma once

#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 10 "heddle/collectives/call.cuh" 3
#endif

#include <heddle/collectives/direct.cuh>
#include <heddle/collectives/plan.cuh>
#include <heddle/collectives/scrub.cuh>
#include <heddle/collectives/share.cuh>
#include <heddle/primitives/parked.cuh>
#include <heddle/routes/multimem.cuh>
#include <heddle/routes/network.cuh>
#include <heddle/routes/quick_mailbox.cuh>
#include <heddle/routes/staged.cuh>
#include <heddle/staging.cuh>

namespace heddle::detail {

/// The grid of a kernel that is one stream collective: the stream orders it against all other work.
struct StreamGrid : Grid {
  static constexpr abi::Scope scope = abi::Scope::stream;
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
    instr::store(reinterpret_cast<Progress*>(&channel),
                 {call.epoch + rounds, since_scrub < kLongOverdue ? since_scrub + rounds : since_scrub});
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
HEDDLE_DEVICE bool may_find_old_flags(const abi::Call& plan, const Exchange& x) {
  return plan.algorithm == abi::Algorithm::one_shot || plan.algorithm == abi::Algorithm::two_shot ||
         (x.has(abi::kMapped) && x.has(abi::kMulticast) && plan.route != abi::Route::multimem);
}

/// Stands for the mailbox algorithm of a collective that has none.
struct NoShots {};

/// Which of a call's blocks the caller's is.
struct GridPlace {
  Team team;
  uint32_t block;
  uint32_t blocks;
};

/// Whether the caller gave shared memory. A stream kernel gives none where its team has no use for it.
template <abi::Scope kScope>
HEDDLE_DEVICE bool is_staged(NoStaging /*none*/) {
  return false;
}
template <abi::Scope kScope>
HEDDLE_DEVICE bool is_staged(Staging staging) {
  return kScope != abi::Scope::stream || staging.bytes != 0;
}

template <abi::Scope kScope, class Group, class Stage>
HEDDLE_DEVICE Running<Group, Stage> begin(Group group, Team team, const Opening& opening,
                                          const Request& request, Stage staging, Plan plan, Share share) {
  const Progress progress = opening.progress(team);
  abi::Call call = request.describe(kScope);
  call.algorithm = plan.algorithm;
  call.route = plan.route;
  call.staged = is_staged<kScope>(staging);
  call.last_block = static_cast<uint8_t>(share.of - 1);
  call.epoch = progress.epoch;
  return {group, {team, opening.shape(), progress.epoch, hash_of(call, request)},
          share, staging,
          call,  progress.since_scrub};
}

/// Runs the call if it is of the usual small kind, for which all of the above shrinks to a few 32-bit
/// instructions. Whatever else, a fault too, is left for `run_any`.
template <abi::Scope kScope, class Group, class Stage, class Shots>
HEDDLE_DEVICE bool run_usual(Group group, Team team, Request request, Stage staging, Shots shots) {
  constexpr uint32_t kMostBytes = abi::kLargeMailboxBytes / 2;
  const uint32_t most = kMostBytes >> instr::ceil_log2(request.element_bytes);
  if (!request.fits_lines || request.count - 1 >= most - 1) return false;
  request.count = ((static_cast<uint32_t>(request.count) - 1) & (most - 1)) + 1;  // tells the compiler so
  const Opening opening(team, request);
  const Seated<Group> seated(group);
  const Exchange x{team, opening.shape(), 0, 0};
  const bool staged = is_staged<kScope>(staging);
  const abi::Algorithm algorithm = choose_algorithm(request, kScope, x);
  // A team that does not exist is not mapped.
  if (!all_of(x.has(abi::kMapped), x.shape.pe_stride != 0,
              !kChecks || passes(request, team, x.shape, opening.heap_bytes()), is_aligned(request, 4),
              request.bytes() % 4 == 0, algorithm != abi::Algorithm::direct,
              !staged || choose_staged_route(request, kScope, x) == abi::Route::peer)) {
    return false;
  }
  auto run =
      begin<kScope>(seated, team, opening, request, staging, {algorithm, mailbox_route(request, x)}, {});
  if (HEDDLE_UNLIKELY(scrub_is_due(run.since_scrub))) return false;
  // A staged call holds more state, which leaves fewer registers. Stream kernels have launch bounds.
  constexpr bool kCrowded = kScope != abi::Scope::stream && meta::is_same_v<Stage, Staging>;
  shots(QuickMailbox<(kCrowded ? 2 : abi::kLeastCountedMembers)>{}, run, request);
  return true;
}

/// Plans any call. A block that the call does not need gets a share beyond the last.
template <abi::Scope kScope, class Group, class Stage>
HEDDLE_DEVICE Running<Group, Stage> begin_any(Group group, GridPlace place, const Opening& opening,
                                              const Request& request, Stage staging) {
  const Team team = place.team;
  const Plan plan = choose_plan(request, kScope, {team, opening.shape(), 0, 0}, is_staged<kScope>(staging));
  const auto channels = static_cast<uint32_t>(abi::kChannels - team.channel());
  const uint32_t available =
      plan.algorithm != abi::Algorithm::direct ? 1 : (place.blocks < channels ? place.blocks : channels);
  const uint32_t blocks = useful_blocks(request.kind, request.bytes(), opening.shape().size, available);
  const bool works = place.block < blocks;
  return begin<kScope>(group, team.on_channel(team.channel() + static_cast<int>(works ? place.block : 0)),
                       opening, request, staging, plan,
                       share_of(static_cast<int>(works ? place.block : blocks), static_cast<int>(blocks)));
}

template <abi::Scope kScope, class Group, class Stage, class Shots, class Unbuffered>
HEDDLE_DEVICE void run_any(Group group, GridPlace place, const Request& request, Stage staging, Shots shots,
                           Unbuffered unbuffered) {
  const Team team = place.team;
  const Opening opening(team, request);
  require_valid(request, kScope, team, opening);
  auto run = begin_any<kScope>(group, place, opening, request, staging);
  if (run.share.index >= run.share.of) return;
  if (HEDDLE_UNLIKELY(run.call.route == abi::Route::network && !run.x.has(abi::kNetwork))) {
    fail(why_no_route(run.x, run.call.staged), run.call, team.handle(), 0);
  }
  const bool by_counter_if_any =
      instr::kHasMultimem && !run.call.staged && !request.has_payload();  // often a constant
  if (HEDDLE_UNLIKELY(!by_counter_if_any && may_find_old_flags(run.call, run.x) &&
                      scrub_is_due(run.since_scrub))) {
    run.since_scrub = 0;
    run.commit(0);  // so that a member that never comes can be told which call waits for it
    scrub(group, run.x.team);
    run =
        begin_any<kScope>(group, place, Opening(team, request), request, staging);  // rather than hold it all
  }
  if constexpr (!meta::is_same_v<Shots, NoShots>) {
    if (run.call.algorithm != abi::Algorithm::direct) return shots(PlainMailbox{}, run, request);
  }
  unbuffered(run);
}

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
               [&] { return WaitFor<abi::Awaited::blocks>{team}; });
    instr::fence_device();  // the other blocks' accesses before this block's next
  }
  Block::sync();
}

/// How much of a call a function holds. Apart, the two halves need fewer registers than together.
enum class Half : uint8_t { usual, rest, both };

/// Runs one collective call: by `shots(mailbox, running, request)` if it goes through the mailbox, and else
/// by `unbuffered(running)`. False if it is left for `Half::rest`.
template <Half kHalf, class Group, class Stage, class Shots, class Unbuffered>
HEDDLE_DEVICE bool run_collective(Group group, Team team, const Request& request, Stage staging, Shots shots,
                                  Unbuffered unbuffered) {
  HEDDLE_REQUIRE_GROUP(Group);
  const auto run = [&](auto local, GridPlace place) {
    const auto own_staging = staging_for(local, staging);
    // A grid's two local barriers dwarf what the usual path would save.
    if constexpr (kHalf != Half::rest && !meta::is_same_v<Shots, NoShots> &&
                  Group::scope != abi::Scope::grid) {
      if (place.block == 0 && run_usual<Group::scope>(local, place.team, request, own_staging, shots))
        return true;
    }
    if constexpr (kHalf != Half::usual)
      run_any<Group::scope>(local, place, request, own_staging, shots, unbuffered);
    return kHalf != Half::usual;
  };
  if constexpr (Group::scope == abi::Scope::grid) {
    if constexpr (kHalf != Half::rest) {
      require_valid(request, Group::scope, team, Opening(team, request));
      meet_blocks({team, group.block(), group.blocks()});  // any block may have written the source
    }
    const Parked<GridPlace> place({team, group.block(), group.blocks()});
    if (!run(Block{}, place.get())) return false;
    meet_blocks(place.get());  // any block may read the destination
    return true;
  } else if constexpr (Group::scope == abi::Scope::stream) {
    instr::follow_stream();
    return run(Block{}, {team, group.block(), group.blocks()});
  } else {
    if constexpr (kHalf != Half::rest)
      group.sync();  // any thread may have written the source, or taken the channel's last round
    return run(group, {team, 0, 1});
  }
}

}  // namespace heddle::detail
