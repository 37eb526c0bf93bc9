// Moves of a tile between one member and its whole team, on any route. They meet nobody.
#pragma once

#include <heddle/routes/mover.cuh>
#include <heddle/routes/network_tiles.cuh>

namespace heddle::detail {

/// Loads a pack of every member, combined in rank order or by the switch.
template <class RouteSet, class Op>
struct CombinedLoad {
  const Members& members;
  bool by_switch;
  Op op;

  template <class P, class T>
  HEDDLE_DEVICE void operator()(P& pack, const T* src) {
    if constexpr (RouteSet::kMultimem && kSwitchReduces<T, Op>) {
      if (by_switch) return void(pack = load_pack<P, Op>(on_switch(members.team(), src), 0));
    }
    Accumulator<T, Op, P> total[1] = {};
    combine_packs<0, Lanes<false>>(total, MemberCopies<const T>{src, members, 0, members.size()}, 0, 1, op);
    pack = total[0].result();
  }
};

template <class RouteSet>
struct StoreToAll {
  const Members& members;
  bool by_switch;

  template <class T, class P>
  HEDDLE_DEVICE void operator()(T* dst, const P& pack) const {
    // The switch writes whole words.
    if constexpr (RouteSet::kMultimem && sizeof(typename P::Word) >= 4) {
      if (by_switch) return store_pack(on_switch(members.team(), dst), 0, pack);
    }
    HEDDLE_NO_UNROLL
    for (int turn = 1; turn <= members.size(); ++turn)
      store_pack(members.on(members.after(turn), dst), 0, pack);
  }
};

/// The source is this member's own if `Op` is NoOperator, and else all members', combined in rank order.
/// The destination is every member's if `kToAll`, and else this one's.
template <bool kToAll, class T, class Op>
struct TileMove {
  static constexpr bool kReduces = !meta::is_same_v<Op, NoOperator>;

  TilePair<T> tiles;
  Op op;

  template <class RouteSet, class Group>
  HEDDLE_DEVICE void by_pointers(Group group, const Members& members, bool by_switch) const {
    [[maybe_unused]] const StoreToAll<RouteSet> to_all{members, by_switch};
    if constexpr (kReduces) {
      // One pack at a time, since it has the loads of several members in flight.
      const CombinedLoad<RouteSet, Op> combined{members, by_switch, op};
      if constexpr (kToAll) sweep<1>(group, tiles, combined, to_all);
      if constexpr (!kToAll) sweep<1>(group, tiles, combined, PlainStore{});
    } else {
      sweep<kSentAtOnce>(group, tiles, PlainLoad{}, to_all);
    }
  }

  /// A collective takes tiles_in_two_levels.cuh instead.
  template <class Group>
  HEDDLE_DEVICE void over_network(Team team) const {
    network::Runs runs = network::runs_of(Group{}, tiles.dst, tiles.src);
    if constexpr (kReduces) network::reduce_runs<T>(runs, team, op);
    if constexpr (kReduces && kToAll) {
      runs.warp.sync();  // the puts divide a run among the lanes in another way
      runs.tiles.src = runs.tiles.dst;
    }
    HEDDLE_NO_UNROLL
    for (int turn = 1; kToAll && turn <= team.size() - (kReduces ? 1 : 0); ++turn)
      network::put_runs(runs, team.pe(Members(team).after(turn)));
  }

  /// The engines and the network take a run of adjacent elements at a time.
  template <class Group, class RouteSet>
  HEDDLE_DEVICE static void by_runs(TileMove move, Team team, [[maybe_unused]] RouteSet routes,
                                    [[maybe_unused]] abi::Route route) {
    if constexpr (RouteSet::kNetwork) {
      if (route == abi::Route::network) return move.template over_network<Group>(team);
    }
    if constexpr (RouteSet::kStaged) {
      const Members members(team);
      const Mover<Group, RouteSet, Build::lean> mover{Group{}, members, routes, route};
      const TilePair<T>& tiles = move.tiles;
      const int run = tiles.has_dense_rows() ? tiles.dst.columns : 1;
      for (int row = 0; row < tiles.dst.rows; ++row) {
        for (int column = 0; column < tiles.dst.columns; column += run) {
          T* const dst = tiles.dst.at(row, column);
          if constexpr (kReduces) mover.template reduce<kToAll>(dst, tiles.src.at(row, column), run, move.op);
          if constexpr (!kReduces) mover.put_all(dst, tiles.src.at(row, column), run * sizeof(T));
        }
      }
    }
  }

  /// Checks the symmetric sides and chooses their route, or fails in the name of `call`.
  template <class RouteSet>
  HEDDLE_DEVICE abi::Route route_among(const Members& members, RouteSet routes, abi::Call call) const {
    Demand demand{0, !kReduces || (kSwitchReduces<T, Op> && !(is_float<T> && state().deterministic)), false,
                  true};
    const auto share = [&](Stretch stretch, uint64_t& reported, abi::Fault outside) {
      if (stretch.bytes == 0) return;
      reported = number_of(stretch.lowest);
      if (kChecks && HEDDLE_UNLIKELY(!in_heap(stretch.lowest, stretch.bytes)))
        fail(outside, call, members.team().handle(), stretch.bytes);
      demand.end = greatest(demand.end, offset_of(stretch.lowest) + stretch.bytes);
    };
    if constexpr (kToAll) share(stretch_of(tiles.dst), call.dst, abi::Fault::dst_outside_heap);
    if constexpr (kReduces) share(stretch_of(tiles.src), call.src, abi::Fault::src_outside_heap);
    return choose_route(routes, members, demand, call);
  }

  /// Unless `kBuild` is inline, the members do not all map each other.
  template <Build kBuild = Build::in_line, class Group, class RouteSet>
  HEDDLE_DEVICE void run(Group group, const Members& members, RouteSet routes, abi::Route route) const {
    if (tiles.dst.empty()) return;
    if constexpr (kBuild != Build::in_line) {
      by_runs<Group>(*this, members.team(), routes, route);
    } else {
      if constexpr (RouteSet::kNetwork || RouteSet::kStaged) {
        if (HEDDLE_UNLIKELY(route != abi::Route::peer && route != abi::Route::multimem))
          return call_waiting<Group::scope, kApartFor<RouteSet, Op>, by_runs<Group, RouteSet>>(
              *this, members.team(), routes, route);
      }
      by_pointers<RouteSet>(group, members, route == abi::Route::multimem);
    }
  }
};

}  // namespace heddle::detail
