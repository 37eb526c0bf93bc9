// What every collective does around its algorithm:
//   1. Open the channel, unless the caller holds it.
//   2. Make the call at once if it is short (short_call.cuh).
//   3. Else choose the algorithm unless the caller has named it, begin (begin.cuh), and run.
// A grid does this with each of its blocks, on a channel and a share of the message each.
#pragma once

#include <heddle/channel/channel.cuh>
#include <heddle/channel/grid_meeting.cuh>
#include <heddle/collectives/short_call.cuh>

namespace heddle::detail {

template <class Algorithm, class C, class RouteSet>
HEDDLE_DEVICE abi::Algorithm algorithm_for(const C& c, const Members& members, const RouteSet& routes) {
  if constexpr (!kIsAutomatic<Algorithm>) {
    return Algorithm::id;
  } else if constexpr (!kFitsMailbox<C>) {
    return abi::Algorithm::direct;
  } else {
    return inline_late<choose_algorithm<typename C::Element, typename C::Operator, RouteSet>>(
        arguments_of(c), c.given.scope, members, routes);
  }
}

/// Two levels would take longer, or could not reach a side.
template <class C>
HEDDLE_DEVICE bool takes_shots(const Members& members, const C& c) {
  return members.has(abi::kNetwork) &&
         (has_private_buffer(arguments_of(c)) || network::Shots::is_short(members, c));
}

/// `run` may be overloaded, and then has no address.
template <class Algorithm, class Rounds, class C>
HEDDLE_DEVICE void run_as_function(Rounds& rounds, const C& c) {
  Algorithm::run(rounds, c);
}
template <class Algorithm, class Rounds, class C>
HEDDLE_DEVICE void run_algorithm(Rounds& rounds, const C& c) {
  inline_late<run_as_function<Algorithm, Rounds, C>>(rounds, c);
}

/// Makes any call.
template <class Algorithm, class Rounds, class C>
HEDDLE_DEVICE void run_any(Rounds& rounds, const C& c) {
  if constexpr (kMayShoot<Algorithm, meta::decay_t<decltype(rounds.routes())>>) {
    if (HEDDLE_UNLIKELY(takes_shots(rounds.members(), c))) {
      check_arguments(c, rounds.members(), network::Shots::id, call_of(c, network::Shots::id));
      begin_on(abi::Route::network, rounds, c, network::Shots::id);
      return run_algorithm<network::Shots>(rounds, c);
    }
  }
  const abi::Algorithm chosen = algorithm_for<Algorithm>(c, rounds.members(), rounds.routes());
  begin(rounds, c, chosen);
  rounds.record_call();  // at once, so that the call holds no registers meanwhile
  if constexpr (!kIsAutomatic<Algorithm>) {
    static_assert(Algorithm::id != abi::Algorithm::direct || C::kPointers,
                  "heddle::Direct takes pointers on both sides");
    run_algorithm<Algorithm>(rounds, c);
  } else {
    // A block has its warps to keep loads in flight, and narrow elements take more registers.
    constexpr bool kWide =
        decltype(rounds.group())::scope <= abi::Scope::warp && alignof(typename C::Element) >= 4;
    if constexpr (kFitsMailbox<C>) {
      if (chosen == abi::Algorithm::one_shot) return run_algorithm<OneShotBy<(kWide ? 16 : 8)>>(rounds, c);
    }
    if constexpr (kFitsMailbox<C> && abi::row_of(C::kKind).has_one_message()) {
      if (chosen == abi::Algorithm::two_shot) return run_algorithm<TwoShot>(rounds, c);
    }
    if constexpr (C::kPointers) run_algorithm<Direct>(rounds, c);
  }
}

/// Between members that do not map each other, a reduce copies a source outside the heap to a symmetric
/// destination, and goes on in place.
template <class Group, class C>
HEDDLE_DEVICE void share_source(Group group, C& c) {
  constexpr uint64_t kSize = sizeof(typename C::Element);
  if (c.source == nullptr || is_symmetric(c.source) || !in_heap(c.sink, c.count * kSize)) return;
  call<Build::lean, copy_bytes<Group::scope == abi::Scope::thread>>(
      lanes_of(group), static_cast<void*>(c.sink + c.part.first),
      static_cast<const void*>(c.source + c.part.first), c.part.count * kSize);
  c.source = c.sink;
}

/// Where a call is made: alone, by one of the blocks of a grid, or on a channel that the caller holds.
enum class Occasion : uint8_t { lone, in_grid, held };

/// Opens the channel unless it is held at `epoch`, makes any call, and gives the new epoch.
template <class Algorithm, Occasion kOccasion, Build kBuild, class Group, class C, class RouteSet>
HEDDLE_DEVICE uint32_t open_and_run_any(Group group, Team team, C c, RouteSet routes, abi::Progress held) {
  constexpr bool kHeld = kOccasion == Occasion::held;
  if constexpr (kOccasion != Occasion::in_grid)
    c.share = {}, c.part = {0, c.count};  // these need no registers
  const abi::Progress progress = kHeld ? held : progress_if_any(team);
  Rounds<Group, RouteSet, kBuild> rounds(group, kHeld ? Members(team) : members_of(team, call_of(c)), routes,
                                         progress);
  assume_initialized();
  if constexpr (!kHeld) rounds.open();
  if constexpr (kBuild != Build::in_line && C::kKind == abi::Kind::reduce) share_source(group, c);
  run_any<Algorithm>(rounds, c);
  rounds.end_call();
  if constexpr (kHeld) return rounds.progress().epoch;
  rounds.confirm_claim();
  rounds.close();
  return 0;
}

/// As a default argument, `{}` would under -rdc be a weak symbol that the kernel loads.
HEDDLE_DEVICE abi::Progress no_progress() {
  const abi::Progress none{};
  return none;
}

/// All but the short calls. Under the default policy, what a team that is not mapped needs is called and
/// keeps little in registers. All else is inline, and so are flags, whose way over the network is short.
template <class Algorithm, Occasion kOccasion, class Group, class C, class RouteSet>
HEDDLE_DEVICE uint32_t run_long(Group group, Team team, C c, RouteSet routes,
                                abi::Progress held = no_progress()) {
  constexpr bool kChooses =
      C::kPointers && (kIsAutomatic<Algorithm> || meta::is_base_of_v<Unnamed, Algorithm>);
  if constexpr (kChooses) c.begin_step();
  if constexpr (!RouteSet::kAll || !kChooses || (meta::is_same_v<Algorithm, Flags> && !RouteSet::kStaged)) {
    return inline_late<open_and_run_any<Algorithm, kOccasion, Build::in_line, Group, C, RouteSet>>(
        group, team, c, routes, held);
  } else {
    using Near = Routes<RouteSet::kNamed & ~route::network, decltype(routes.staging)>;
    using FarAlgorithm = meta::conditional_t<kIsAutomatic<Algorithm>, Direct, Algorithm>;
    constexpr Build kFar = kApartFor<RouteSet, typename C::Operator>;
    if (HEDDLE_UNLIKELY(!members_if_any(team).has(abi::kMapped) ||
                        Rounds<Group, RouteSet>::completes_puts(C::kKind))) {
      return call_waiting<Group::scope, kFar,
                          open_and_run_any<FarAlgorithm, kOccasion, kFar, Group, C, RouteSet>>(group, team, c,
                                                                                               routes, held);
    }
    return inline_late<open_and_run_any<Algorithm, kOccasion, Build::in_line, Group, C, Near>>(
        group, team, c, Near{routes.staging}, held);
  }
}

struct Attempt {
  bool is_done;
  abi::Progress progress;  ///< with which the channel is then to be closed
};

/// Opens the channel, and makes the call if it is short.
template <class Group, class C, class RouteSet>
HEDDLE_DEVICE Attempt open_and_try(Group group, Team team, C c, RouteSet routes) {
  // Asked for again, or the idle warps' path and a loop around the call would hold them in registers too.
  Members members = members_if_any(team);
  if constexpr (kHas<C::kKind, Row::kPayload>) members.begin_step();
  Rounds<Group, RouteSet> rounds(group, members, routes, progress_if_any(team));
  rounds.open();
  NoChannel none;
  if (HEDDLE_UNLIKELY(!try_short(rounds, {group, members}, c, none))) return {false, no_progress()};
  rounds.confirm_claim();
  return {true, rounds.progress()};
}

/// The group has synced since any of its threads wrote the source or had the channel.
template <class Algorithm, Occasion kOccasion, class Group, class C, class RouteSet>
HEDDLE_DEVICE void open_and_run(Group group, Team team, C c, RouteSet routes) {
  if constexpr (kOccasion == Occasion::lone && kMayBeShort<Algorithm, C, RouteSet>) {
    C tried = c;
    if constexpr (C::kPointers && kHas<C::kKind, Row::kPayload>) tried.begin_step();
    Attempt attempt{true, no_progress()};
    if (is_busy(group, {group, members_if_any(team)}, tried))
      attempt = inline_late<open_and_try<Group, C, RouteSet>>(group, team, tried, routes);
    if (!HEDDLE_UNLIKELY(!sync_and(group, attempt.is_done)))
      return close_channel(group, team, attempt.progress);
    // A block's reduction has no registers to keep these through the short way, and starts from the caller's.
    if constexpr (!kHas<C::kKind, Row::kReduces> || Group::scope != abi::Scope::block) c = tried;
  }
  run_long<Algorithm, kOccasion>(group, team, c, routes);
}

/// One call by the blocks of a grid. Those beyond the useful ones only wait.
template <class Algorithm, class C, class RouteSet>
HEDDLE_DEVICE void run_on_grid(Grid grid, Team team, C c, RouteSet routes) {
  const Members members = members_of(team, call_of(c));
  const abi::Algorithm chosen = algorithm_for<Algorithm>(c, members, routes);
  const bool by_mailbox = chosen == abi::Algorithm::one_shot || chosen == abi::Algorithm::two_shot;
  const int end = by_mailbox && team.channel() < abi::kWideChannels ? abi::kWideChannels : abi::kChannels;
  const auto channels = static_cast<uint32_t>(end - team.channel());
  c.share = {grid.block(), useful_blocks(C::kKind, c.count * sizeof(typename C::Element), members, chosen,
                                         least(grid.blocks(), channels))};

  c.part = c.share.cut(c.part, sizeof(typename C::Element));

  meet_blocks(grid, team);  // any block may have written the source
  if (c.share.index < c.share.of)
    open_and_run<Algorithm, Occasion::in_grid>(Block{}, team.on_channel(team.channel() + grid.block()), c,
                                               routes);
  meet_blocks(grid, team);  // any block may read the destination
}

/// A lone call.
template <class Group, class C, class Algorithm, class RouteSet>
HEDDLE_DEVICE void run_collective(Group group, Team team, C c, Policy<Algorithm, RouteSet> policy) {
  HEDDLE_REQUIRE_GROUP(Group);
  c.given.scope = Group::scope;
  if constexpr (Group::scope == abi::Scope::grid) {
    run_on_grid<Algorithm>(group, team, c, policy.routes);
  } else {
    group.sync();  // any thread may have written the source, or had the channel last
    open_and_run<Algorithm, Occasion::lone>(group, team, c, policy.routes);
  }
}

/// Any call on a channel that the caller holds. The group has synced.
template <class Algorithm, class Group, class RouteSet, class C>
HEDDLE_DEVICE void run_long_on(Channel<Group, RouteSet>& channel, C c) {
  auto& rounds = channel.rounds();
  c.given.scope = Group::scope;
  rounds.progress().epoch = run_long<Algorithm, Occasion::held>(
      channel.group(), channel.team(), c, rounds.routes(), {rounds.progress().epoch, rounds.opens()});
  rounds.confirm_claim();               // that call had rounds of its own, which know nothing of the claim
  if (kChecks) channel.group().sync();  // the others stay here if that ends the job
  channel.retake_seat();
}

/// The same, but a short call takes the short way.
template <class Algorithm, class Group, class RouteSet, class C>
HEDDLE_DEVICE void run_collective(Channel<Group, RouteSet>& channel, C c) {
  static_assert(kIsAlgorithm<Algorithm>, "a channel has its routes already; name only the algorithm");
  auto& rounds = channel.rounds();
  c.given.scope = Group::scope;
  const Group group = channel.group();
  group.sync();  // any thread may have written the source
  if constexpr (kMayBeShort<Algorithm, C, RouteSet>) {
    // Unlike in a lone call, every warp knows the epoch, and so can tell by itself.
    auto own_rounds = rounds;  // the idle warps leave theirs alone
    if (!HEDDLE_UNLIKELY(!try_short(own_rounds, channel.seat(), c, channel))) {
      group.sync();  // the sink is whole, and the round read, for every thread
      ++rounds.progress().epoch;
      return;
    }
  }
  run_long_on<Algorithm>(channel, c);
}

}  // namespace heddle::detail
