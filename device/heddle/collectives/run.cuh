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

template <class Algorithm, class Rounds, class C>
HEDDLE_DEVICE void run_with(Rounds& rounds, const C& c) {
  using T = typename C::Element;
  constexpr abi::Algorithm kId = Algorithm::id;
  constexpr abi::CollectiveRow kRow = abi::row_of(C::kKind);
  static_assert(kId != abi::Algorithm::direct || C::kPointers, "heddle::Direct takes pointers on both sides");
  const Members& members = rounds.members();
  const Arguments arguments = arguments_of(c);
  abi::Call call = call_of(c);
  call.algorithm =
      kId == abi::Algorithm::two_shot && !kRow.has_one_message() ? abi::Algorithm::one_shot : kId;
  // Two shots pass on what the sink is given, so the members must agree on that.
  if (kId == abi::Algorithm::two_shot && sizeof(typename C::Result) != sizeof(T)) call.type = abi::Type::f32;

  if constexpr (kChecks) {
    const Verdict verdict = examine(arguments, kId, members.size(), members.rank(),
                                    abi::shares_dst(C::kKind, kId) &&
                                        in_heap(arguments.dst.address, arguments.dst_extent(members.size())),
                                    abi::shares_src(C::kKind, kId) &&
                                        in_heap(arguments.src.address, arguments.src_extent(members.size())));
    if (HEDDLE_UNLIKELY(verdict.fault != abi::Fault::none))
      fail(verdict.fault, call, members.team.handle(), verdict.value);
  }
  if constexpr (kId == abi::Algorithm::direct || kId == abi::Algorithm::flags) {
    const Demand demand = demand_of<T, typename C::Operator>(arguments, members.size(), c.given.scope);
    call.route = choose_route(rounds.routes(), members, demand, call);
  } else {
    require_mapped(members, call);
    // The switch carries the lines that are the same for all members.
    constexpr bool kSameForAll = kId != abi::Algorithm::pull && !kRow.has(abi::CollectiveRow::kSrcPerMember);
    call.route = mapped_route<meta::decay_t<decltype(rounds.routes())>>(members, {0, kSameForAll});
  }
  rounds.begin_call(call, c.given.element_bytes);
  Algorithm::run(rounds, c);
}

/// What `Automatic` chooses between for a message too large for one shot.
template <class Rounds, class C>
HEDDLE_DEVICE void run_large(Rounds& rounds, const C& c, [[maybe_unused]] abi::Algorithm chosen) {
  if constexpr (abi::row_of(C::kKind).has_one_message() &&
                sizeof(typename C::Element) <= kLargestMailboxElement) {
    if (!C::kPointers || chosen == abi::Algorithm::two_shot) return run_with<TwoShot>(rounds, c);
  }
  if constexpr (C::kPointers) run_with<Direct>(rounds, c);
}

/// By reference, so that what a move does not need waits on the stack, and the move gets the registers.
template <class Algorithm, class Rounds, class C>
HEDDLE_OUTLINE void run_large_apart(Rounds& rounds, const C& c, abi::Algorithm chosen) {
  if constexpr (meta::is_same_v<Algorithm, Automatic>) {
    run_large(rounds, c, chosen);
  } else {
    run_with<Algorithm>(rounds, c);
  }
}

template <class Algorithm, class Rounds, class C>
HEDDLE_DEVICE void call_apart(Rounds& rounds, const C& c, abi::Algorithm chosen) {
  // Copies, or the caller's own would have to live on the stack.
  Rounds lent = rounds;
  const C operands = c;
  run_large_apart<Algorithm>(lent, operands, chosen);
  rounds.epoch() = lent.epoch();
}

/// The only algorithm of an irregular collective. The caller did not name it, so it need not be inline.
template <class Algorithm>
struct Only : Algorithm {};
template <class Algorithm>
inline constexpr bool kIsOnly = false;
template <class Algorithm>
inline constexpr bool kIsOnly<Only<Algorithm>> = true;

template <class Algorithm, class C, class RouteSet>
HEDDLE_DEVICE abi::Algorithm algorithm_for(const C& c, const Members& members, const RouteSet& routes) {
  using T = typename C::Element;
  if constexpr (!meta::is_same_v<Algorithm, Automatic>) {
    return Algorithm::id;
  } else if constexpr (C::kPointers && sizeof(T) > kLargestMailboxElement) {
    return abi::Algorithm::direct;
  } else {
    return choose_algorithm<T, typename C::Operator>(arguments_of(c), c.given.scope, members, routes);
  }
}

template <class Algorithm, class Group, class RouteSet, class C>
HEDDLE_DEVICE void run_chosen(Rounds<Group, RouteSet>& rounds, const C& c,
                              [[maybe_unused]] abi::Algorithm chosen) {
  if constexpr (kIsOnly<Algorithm> && RouteSet::kAll) {
    call_apart<Algorithm>(rounds, c, chosen);
  } else if constexpr (!meta::is_same_v<Algorithm, Automatic>) {
    run_with<Algorithm>(rounds, c);
  } else {
    if constexpr (!C::kPointers || sizeof(typename C::Element) <= kLargestMailboxElement) {
      if (!HEDDLE_UNLIKELY(chosen != abi::Algorithm::one_shot)) return run_with<OneShot>(rounds, c);
    }
    if constexpr (RouteSet::kAll && C::kPointers) {
      call_apart<Automatic>(rounds, c, chosen);
    } else {
      run_large(rounds, c, chosen);
    }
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

  if constexpr (Group::scope == abi::Scope::grid)
    meet_blocks(grid, team);  // any block may have written the source
  if (c.share.index < c.share.of) {
    auto rounds = open_rounds(Block{}, team.on_channel(team.channel() + grid.block()), routes, call_of(c));
    run_chosen<Algorithm>(rounds, c, chosen);
    close_rounds(rounds);
  }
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
    auto rounds = open_rounds(group, team, policy.routes, call_of(c));
    run_chosen<Algorithm>(rounds, c, algorithm_for<Algorithm>(c, rounds.members(), policy.routes));
    close_rounds(rounds);
  }
}

template <class Algorithm, class Group, class C, class RouteSet>
HEDDLE_DEVICE void run_only(Group group, Team team, const C& c, RouteSet routes) {
  run_collective(group, team, c, Policy<Only<Algorithm>, RouteSet>{routes});
}

/// A call on a channel that the caller holds.
template <class Algorithm, class Group, class RouteSet, class C>
HEDDLE_DEVICE void run_collective(Channel<Group, RouteSet>& channel, C c) {
  static_assert(kIsAlgorithm<Algorithm>, "a channel has its routes already; name only the algorithm");
  auto& rounds = channel.rounds();
  c.given.scope = Group::scope;
  channel.group().sync();  // any thread may have written the source
  run_chosen<Algorithm>(rounds, c, algorithm_for<Algorithm>(c, rounds.members(), rounds.routes()));
}

}  // namespace heddle::detail
