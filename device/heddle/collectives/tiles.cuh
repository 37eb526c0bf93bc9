// The collectives on tiles: meet, move, meet. <heddle/collectives.cuh> states what all collectives promise.
//
// A shared tile is symmetric, with the same extents and strides on every member. The two tiles of a call
// share no element, unless that element is its own source. Each call costs two trips and up to two system
// fences; over the network, more.
#pragma once

#include <heddle/algorithms/tiles_in_two_levels.cuh>
#include <heddle/collectives/operands.cuh>
#include <heddle/routes/tile_mover.cuh>

namespace heddle {
namespace detail {

/// No bytes, since TileMove checks the extents.
template <abi::Kind kKind, class T, class Op>
HEDDLE_DEVICE Arguments arguments_of(const OnTiles<kKind, T, Op>& c) {
  return {kKind, {c.sink}, {c.source}, 0, sizeof(T), alignof(T), c.root};
}

struct DirectOnTiles : Unnamed {
  static constexpr abi::Algorithm id = abi::Algorithm::direct;

  template <class Group, class RouteSet, Build kBuild, abi::Kind kKind, class T, class Op>
  HEDDLE_DEVICE static void run(Rounds<Group, RouteSet, kBuild>& rounds, const OnTiles<kKind, T, Op>& c) {
    constexpr bool kToAll = kHas<kKind, Row::kDirectWritesDst>;
    TileMove<kToAll, T, Op> move{tiles_from(rounds.rank(), kKind, c.dst, c.src), c.op};
    const abi::Route route = move.route_among(rounds.members(), rounds.routes(), rounds.call());
    if constexpr (RouteSet::kNetwork) {
      if (rounds.mover().is_network()) return network::run_tiles_in_two_levels(rounds, c);
    }
    move.tiles = rows_of(move.tiles, c.share);
    if constexpr (kKind == abi::Kind::reduce)
      move.tiles = rows_of(move.tiles, slice_of(rounds.rank(), rounds.size()));

    rounds.enter();
    if (!kHas<kKind, Row::kRooted> || rounds.rank() == c.root)
      move.template run<kBuild>(rounds.group(), rounds.members(), rounds.routes(), route);
    rounds.leave(kToAll);
  }
};

template <abi::Kind kKind, class Defaults, class Group, class T, class Op, class Options>
HEDDLE_DEVICE void run_on_tiles(Group group, Team team, Tile<T> dst, Tile<const T> src, int root, Op op,
                                Options options) {
  const Tile<const T> agreed = kKind == abi::Kind::broadcast ? dst
                               : kKind == abi::Kind::reduce  ? src.part(0, 0, dst.rows, dst.columns)
                                                             : src;
  const uint64_t count = static_cast<uint64_t>(agreed.rows) * static_cast<uint32_t>(agreed.columns);
  const OnTiles<kKind, T, Op> c{{dst.first, src.first, count, op, root, given_as<T>(count)}, dst, src};
  const auto routes = policy_of<Defaults>(options).routes;
  run_collective(group, team, c, Policy<DirectOnTiles, meta::remove_cv_t<decltype(routes)>>{routes});
}

}  // namespace detail

/// The shared `dst` on every member becomes the `src` of team rank `root`. Off the switch, the root's link
/// carries a copy for each member.
template <class Group, class T, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void broadcast_tile(Group group, Team team, Tile<T> dst, typename Tile<T>::Source src, int root,
                                  Options options = {}) {
  detail::run_on_tiles<abi::Kind::broadcast, Defaults>(group, team, dst, src, root, detail::NoOperator{},
                                                       options);
}

/// The members' `src`, which have equal extents, are stacked in the shared `dst` of every member: that of
/// rank r starts at row `r * src.rows`. To lay them side by side, transpose both tiles.
template <class Group, class T, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void fcollect_tile(Group group, Team team, Tile<T> dst, typename Tile<T>::Source src,
                                 Options options = {}) {
  detail::run_on_tiles<abi::Kind::fcollect, Defaults>(group, team, dst, src, 0, detail::NoOperator{},
                                                      options);
}

/// The shared `dst` on every member becomes the members' shared `src`, combined as in `reduce`. Each member
/// combines some of the rows.
template <class Group, class T, class Op = Sum, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void reduce_tile(Group group, Team team, Tile<T> dst, typename Tile<T>::Source src, Op op = {},
                               Options options = {}) {
  detail::run_on_tiles<abi::Kind::reduce, Defaults>(group, team, dst, src, 0, op, options);
}

/// The same for team rank `root` alone, whose `dst` is any local memory. The others' is not touched.
template <class Group, class T, class Op = Sum, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void reduce_tile_to_root(Group group, Team team, Tile<T> dst, typename Tile<T>::Source src,
                                       int root, Op op = {}, Options options = {}) {
  detail::run_on_tiles<abi::Kind::reduce_to_root, Defaults>(group, team, dst, src, root, op, options);
}

}  // namespace heddle
