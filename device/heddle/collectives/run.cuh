// What every collective does around its algorithm:
//   1. Open the channel, unless the caller holds it.
//   2. Choose the algorithm, unless the caller has named it.
//   3. Check the arguments, choose the route, and run.
// A grid does this with each of its blocks, on a channel and a share of the message each.
#pragma once

#include <heddle/channel/channel.cuh>
#include <heddle/collectives/policy.cuh>

namespace heddle::detail {

/// The grid of a kernel that is one stream collective: the stream orders it against all other work.
struct StreamGrid : Grid {
  static constexpr abi::Scope scope = abi::Scope::stream;
};

/// Marks the only algorithm of a collective. The caller did not name it, so it need not be inline.
struct Unnamed {};

/// Sync and barrier.
struct Flags : Unnamed {
  static constexpr abi::Algorithm id = abi::Algorithm::flags;

  template <class Rounds, class C>
  HEDDLE_DEVICE static void run(Rounds& rounds, const C& /*c*/) {
    rounds.next_round();
    rounds.finish_with_flags(C::kKind == abi::Kind::barrier);
  }
};

template <class Side>
HEDDLE_DEVICE Buffer buffer_of([[maybe_unused]] Side side) {
  if constexpr (meta::is_pointer_v<Side>) {
    return {side};
  } else {
    return {nullptr, false};
  }
}

template <abi::Kind kKind, class T, class... Rest>
HEDDLE_DEVICE Arguments arguments_of(const Collective<kKind, T, Rest...>& c) {
  return {kKind,
          buffer_of(c.sink),
          buffer_of(c.source),
          c.count * sizeof(T),
          c.given.element_bytes,
          c.given.alignment,
          c.root};
}

template <class C>
HEDDLE_DEVICE abi::Call call_of(const C& c) {
  constexpr bool kReduces = abi::row_of(C::kKind).has(abi::CollectiveRow::kReduces);
  abi::Call call = call_of(C::kKind, c.given.scope, c.root);
  call.type = c.given.type;
  call.op = kReduces ? operator_of<typename C::Operator> : abi::Operator::none;
  call.last_block = static_cast<uint8_t>(c.share.of - 1);
  call.count = c.given.count;
  call.dst = number_of(buffer_of(c.sink).address);
  call.src = number_of(buffer_of(c.source).address);
  return call;
}

template <class C>
HEDDLE_DEVICE Verdict examine(const C& c, const Members& members, abi::Algorithm algorithm) {
  if constexpr (!kChecks) return {};
  const Arguments a = arguments_of(c);
  return examine(
      a, algorithm, members.size(), members.rank(),
      abi::shares_dst(C::kKind, algorithm) && in_heap(a.dst.address, a.dst_extent(members.size())),
      abi::shares_src(C::kKind, algorithm) && in_heap(a.src.address, a.src_extent(members.size())));
}

/// Checks the arguments unless they are `kChecked`, chooses the route, and makes the next rounds those of the
/// call.
template <bool kChecked = false, class Rounds, class C>
HEDDLE_DEVICE void begin(Rounds& rounds, const C& c, abi::Algorithm algorithm) {
  using T = typename C::Element;
  using abi::Algorithm;
  constexpr abi::CollectiveRow kRow = abi::row_of(C::kKind);
  const Members& members = rounds.members();
  abi::Call call = call_of(c);
  call.algorithm =
      algorithm == Algorithm::two_shot && !kRow.has_one_message() ? Algorithm::one_shot : algorithm;
  // Two shots pass on what the sink is given, so the members must agree on that.
  if (algorithm == Algorithm::two_shot && sizeof(typename C::Result) != sizeof(T)) call.type = abi::Type::f32;

  const Verdict verdict = kChecked ? Verdict{} : examine(c, members, algorithm);
  if (HEDDLE_UNLIKELY(!verdict.passes)) fail(verdict.fault, call, members.team().handle(), verdict.value);
  if (!kChecked && (algorithm == Algorithm::direct || algorithm == Algorithm::flags)) {
    const Demand demand = demand_of<T, typename C::Operator>(arguments_of(c), members.size(), c.given.scope);
    call.route = choose_route(rounds.routes(), members, demand, call);
  } else {
    if (!kChecked) require_mapped(members, call);
    // The switch carries the lines that are the same for all members.
    const bool same_for_all = algorithm != Algorithm::pull && !kRow.has(abi::CollectiveRow::kSrcPerMember);
    call.route = mapped_route<meta::decay_t<decltype(rounds.routes())>>(members, {0, same_for_all});
  }
  rounds.begin_call(call, c.given.element_bytes);
}

template <class Algorithm>
inline constexpr bool kIsAutomatic = meta::is_same_v<Algorithm, Automatic>;
template <class C>
inline constexpr bool kFitsMailbox = !C::kPointers || sizeof(typename C::Element) <= kLargestMailboxElement;

/// Makes the call and gives true if it is of the usual short kind: a round of flags or a short shot, on a
/// mapped team, with nothing wrong. This is all that a caller holds inline under the default policy.
/// `kClaims`: the channel has been loaded, but not yet taken.
template <class Algorithm, bool kClaims, class Rounds, class C>
HEDDLE_DEVICE bool run_short(Rounds& rounds, C c) {
  using T = typename C::Element;
  const Members& members = rounds.members();
  if constexpr (meta::is_same_v<Algorithm, Flags>) {
    const bool unstaged = staged_route(rounds.routes(), members, {}) == abi::Route::peer;
    if (!all_of(members.has(abi::kMapped), unstaged, !rounds.completes_puts(C::kKind),
                !rounds.scrub_is_due()))
      return false;
    if constexpr (kClaims) rounds.claim();
    begin<true>(rounds, c, Flags::id);
    rounds.template next_round<false>();
    rounds.template finish_with_flags<true>(C::kKind == abi::Kind::barrier);
    return true;
  } else if constexpr ((kIsAutomatic<Algorithm> && kFitsMailbox<C>) || meta::is_same_v<Algorithm, OneShot>) {
    // Narrowed, so that all that follows is 32-bit arithmetic.
    constexpr uint32_t kShortEnough = (1U << 16) - 1;
    const bool is_narrow = c.count <= kShortEnough;
    c.count &= kShortEnough;
    c.given.count &= kShortEnough;
    c.part = {c.part.first & kShortEnough, c.part.count & kShortEnough};
    const bool chosen =
        !kIsAutomatic<Algorithm> || suits_mailbox<false, T, typename C::Operator>(
                                        arguments_of(c), c.given.scope, members, rounds.routes());
    if (HEDDLE_UNLIKELY(!all_of(is_narrow, chosen, ShortShot::serves(rounds, c),
                                examine(c, members, OneShot::id).passes)))
      return false;
    if constexpr (kClaims) rounds.claim();
    begin<true>(rounds, c, OneShot::id);
    ShortShot::run(rounds, c);
    return true;
  } else {
    return false;
  }
}

template <class Algorithm, class C, class RouteSet>
HEDDLE_DEVICE abi::Algorithm algorithm_for(const C& c, const Members& members, const RouteSet& routes) {
  if constexpr (!kIsAutomatic<Algorithm>) {
    return Algorithm::id;
  } else if constexpr (!kFitsMailbox<C>) {
    return abi::Algorithm::direct;
  } else {
    return choose_algorithm<typename C::Element, typename C::Operator>(arguments_of(c), c.given.scope,
                                                                       members, routes);
  }
}

/// The answer to the claim holds a register, and only one shot is too quick to wait for it.
template <class Algorithm, bool kClaimed, class Rounds, class C>
HEDDLE_DEVICE void run_with(Rounds& rounds, const C& c) {
  constexpr bool kWaits = Algorithm::id != abi::Algorithm::one_shot;
  if constexpr (kClaimed && kWaits) rounds.confirm_claim();
  Algorithm::run(rounds, c);
  if constexpr (kClaimed && !kWaits) rounds.confirm_claim();
}

/// Makes any call.
template <class Algorithm, bool kClaimed, class Rounds, class C>
HEDDLE_DEVICE void run_any(Rounds& rounds, const C& c) {
  const abi::Algorithm chosen = algorithm_for<Algorithm>(c, rounds.members(), rounds.routes());
  begin(rounds, c, chosen);
  rounds.record_call();  // at once, so that the call holds no registers meanwhile
  if constexpr (!kIsAutomatic<Algorithm>) {
    static_assert(Algorithm::id != abi::Algorithm::direct || C::kPointers,
                  "heddle::Direct takes pointers on both sides");
    run_with<Algorithm, kClaimed>(rounds, c);
  } else {
    if constexpr (kFitsMailbox<C>) {
      if (chosen == abi::Algorithm::one_shot) return run_with<OneShot, kClaimed>(rounds, c);
    }
    if constexpr (kFitsMailbox<C> && abi::row_of(C::kKind).has_one_message()) {
      if (chosen == abi::Algorithm::two_shot) return run_with<TwoShot, kClaimed>(rounds, c);
    }
    if constexpr (C::kPointers) run_with<Direct, kClaimed>(rounds, c);
  }
}

/// Where a call is made: alone, by one of the blocks of a grid, or on a channel that the caller holds.
enum class Occasion : uint8_t { lone, in_grid, held };

/// Opens the channel unless it is held, makes any call, and gives the new epoch.
template <class Algorithm, Occasion kOccasion, Build kBuild, class Group, class C, class RouteSet>
HEDDLE_DEVICE uint32_t open_and_run_any(Group group, Team team, C c, RouteSet routes,
                                        abi::Progress progress) {
  if constexpr (kOccasion != Occasion::in_grid)
    c.share = {}, c.part = {0, c.count};  // these need no registers
  Rounds<Group, RouteSet, kBuild> rounds(group, members_of(team, call_of(c)), routes, progress);
  if constexpr (kOccasion != Occasion::held) rounds.claim();
  run_any<Algorithm, kOccasion != Occasion::held>(rounds, c);
  if constexpr (kOccasion != Occasion::held) rounds.close();
  return rounds.progress().epoch;
}

/// All but the short calls. They are inline if the caller has named the algorithm or the routes, or passed a
/// function. Otherwise there is one function for mapped teams, which calls no other and so keeps all in
/// registers, and one for the rest, which keeps little there.
template <class Algorithm, Occasion kOccasion, class Rounds, class C>
HEDDLE_DEVICE uint32_t run_long(Rounds& rounds, const C& c) {
  using Group = decltype(rounds.group());
  using RouteSet = meta::decay_t<decltype(rounds.routes())>;
  const Group group = rounds.group();
  const RouteSet routes = rounds.routes();
  if constexpr (!RouteSet::kAll || !C::kPointers ||
                !(kIsAutomatic<Algorithm> || meta::is_base_of_v<Unnamed, Algorithm>)) {
    return open_and_run_any<Algorithm, kOccasion, Build::in_line>(group, rounds.team(), c, routes,
                                                                  rounds.progress());
  } else {
    using Op = typename C::Operator;
    using Near = Routes<RouteSet::kNamed & ~route::network, decltype(routes.staging)>;
    using FarAlgorithm = meta::conditional_t<kIsAutomatic<Algorithm>, Direct, Algorithm>;
    // A lean function may call only lean ones.
    constexpr Build kFar = !RouteSet::kStaged && (is_builtin<Op> || meta::is_same_v<Op, NoOperator>)
                               ? Build::lean
                               : Build::apart;
    constexpr Build kNear = instr::kCallsDouble ? Build::in_line : Build::apart;
    constexpr bool kAlwaysFar =
        meta::is_same_v<Algorithm, Flags> && !RouteSet::kStaged;  // only a scrub would be near
    if (kAlwaysFar ||
        HEDDLE_UNLIKELY(!rounds.members().has(abi::kMapped) || rounds.completes_puts(C::kKind))) {
      return call<kFar, open_and_run_any<FarAlgorithm, kOccasion, kFar, Group, C, RouteSet>>(
          group, rounds.team(), c, routes, rounds.progress());
    }
    return call<kNear, open_and_run_any<Algorithm, kOccasion, Build::in_line, Group, C, Near>>(
        group, rounds.team(), c, Near{routes.staging}, rounds.progress());
  }
}

/// The group has synced since any of its threads wrote the source or had the channel.
template <class Algorithm, Occasion kOccasion, class Group, class C, class RouteSet>
HEDDLE_DEVICE void open_and_run(Group group, Team team, const C& c, RouteSet routes) {
  const abi::Progress progress = progress_if_any(team);
  Rounds<Group, RouteSet> rounds(group, members_if_any(team), routes, progress);
  if (run_short<Algorithm, true>(rounds, c)) {
    rounds.confirm_claim();
    rounds.close();
  } else {
    run_long<Algorithm, kOccasion>(rounds, c);
  }
}

/// The barrier of a grid's blocks on one PE. Block 0 adds what the others leave missing from 2^32, so the
/// upper half of the counter steps once all have come, whatever their number.
HEDDLE_DEVICE void meet_blocks(Grid grid, Team team) {
  Block::sync();
  if (Block::rank() == 0) {
    uint64_t* counter = &team.channel_state().grid_counter;
    instr::fence_device();  // this block's accesses before its arrival
    const uint64_t addend = grid.block() == 0 ? (uint64_t{1} << 32) - (grid.blocks() - 1) : 1;
    const uint64_t before = instr::atomic<instr::Atomic::add>(counter, addend);
    wait_until([&] { return (instr::load_relaxed(counter) ^ before) >> 32 != 0; },
               [&] { return WaitFor<abi::Awaited::blocks>{team}; });
    instr::fence_device();  // the other blocks' accesses before this block's next
  }
  Block::sync();
}

/// One call by the blocks of a grid. Those beyond the useful ones only wait.
template <class Algorithm, class Group, class C, class RouteSet>
HEDDLE_DEVICE void run_on_grid(Group grid, Team team, C c, RouteSet routes) {
  if constexpr (Group::scope == abi::Scope::stream) instr::follow_stream();
  const Members members = members_of(team, call_of(c));
  const abi::Algorithm chosen = algorithm_for<Algorithm>(c, members, routes);
  const bool by_mailbox = chosen == abi::Algorithm::one_shot || chosen == abi::Algorithm::two_shot;
  const int end = by_mailbox && team.channel() < abi::kWideChannels ? abi::kWideChannels : abi::kChannels;
  const auto channels = static_cast<uint32_t>(end - team.channel());
  c.share = {grid.block(),
             useful_blocks(C::kKind, c.count * sizeof(typename C::Element), members.size(), chosen,
                           Group::scope, grid.blocks() < channels ? grid.blocks() : channels)};

  c.part = c.share.cut(c.part, sizeof(typename C::Element));

  if constexpr (Group::scope == abi::Scope::grid)
    meet_blocks(grid, team);  // any block may have written the source
  if (c.share.index < c.share.of)
    open_and_run<Algorithm, Occasion::in_grid>(Block{}, team.on_channel(team.channel() + grid.block()), c,
                                               routes);
  if constexpr (Group::scope == abi::Scope::grid)
    meet_blocks(grid, team);  // any block may read the destination
}

/// A lone call.
template <class Group, class C, class Algorithm, class RouteSet>
HEDDLE_DEVICE void run_collective(Group group, Team team, C c, Policy<Algorithm, RouteSet> policy) {
  HEDDLE_REQUIRE_GROUP(Group);
  c.given.scope = Group::scope;
  if constexpr (Group::scope >= abi::Scope::grid) {
    run_on_grid<Algorithm>(group, team, c, policy.routes);
  } else {
    group.sync();  // any thread may have written the source, or had the channel last
    open_and_run<Algorithm, Occasion::lone>(group, team, c, policy.routes);
  }
}

/// A call on a channel that the caller holds.
template <class Algorithm, class Group, class RouteSet, class C>
HEDDLE_DEVICE void run_collective(Channel<Group, RouteSet>& channel, C c) {
  static_assert(kIsAlgorithm<Algorithm>, "a channel has its routes already; name only the algorithm");
  auto& rounds = channel.rounds();
  c.given.scope = Group::scope;
  channel.group().sync();  // any thread may have written the source
  if (run_short<Algorithm, false>(rounds, c)) return;
  rounds.progress().epoch = run_long<Algorithm, Occasion::held>(rounds, c);
}

}  // namespace heddle::detail
