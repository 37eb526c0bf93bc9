// One-sided calls on tiles. They keep the promises of transfer.cuh. The two tiles share no element, unless
// they are equal.
#pragma once

#include <heddle/rma/transfer.cuh>
#include <heddle/routes/tile_mover.cuh>

namespace heddle {
namespace detail {

template <abi::Kind kKind, class Group, class T>
HEDDLE_DEVICE void transfer_mapped_tile(Group group, TilePair<T> tiles, int pe) {
  if constexpr (kKind == abi::Kind::get) tiles.src.first = on_pe(tiles.src.first, pe);
  if constexpr (kKind == abi::Kind::put) tiles.dst.first = on_pe(tiles.dst.first, pe);
  sweep<(kKind == abi::Kind::get ? kFetchedAtOnce : kSentAtOnce)>(group, tiles, PlainLoad{}, PlainStore{});
}

template <abi::Kind kKind, class Group, class RouteSet, class T>
HEDDLE_DEVICE void transfer_any_tile(TilePair<T> tiles, int pe) {
  constexpr bool kGet = kKind == abi::Kind::get;
  const Stretch remote = kGet ? stretch_of(tiles.src) : stretch_of(tiles.dst);
  check({kKind, Group::scope, alignof(T), pe, kGet ? nullptr : remote.lowest, kGet ? remote.lowest : nullptr,
         remote.bytes});
  if (remote.bytes == 0) return;
  if (is_mapped(pe)) return transfer_mapped_tile<kKind>(Group{}, tiles, pe);
  require_network<RouteSet>(kKind, Group::scope, pe);
  network::Runs runs = network::runs_of(Group{}, tiles.dst, tiles.src);
  kGet ? network::get_runs(runs, pe) : network::put_runs(runs, pe);
}

/// As for a word: the one inline test. It passes rising rows of adjacent elements, in the heap of a near PE.
template <class T>
HEDDLE_DEVICE bool is_usual(const Tile<const T>& remote, int pe) {
  const auto pitch = static_cast<uint32_t>(remote.row_stride);
  const bool plain =
      all_of(is_near(pe), !remote.empty(), remote.column_stride == 1, remote.row_stride == pitch);
  if constexpr (!kChecks) return plain;
  const uint64_t elements =
      uint64_t{pitch} * static_cast<uint32_t>(remote.rows - 1) + static_cast<uint32_t>(remote.columns);
  return plain && heap_end(remote.first, saturated_bytes(elements, sizeof(T)),
                           number_of(remote.first) % alignof(T) == 0) <= known_heap_bytes();
}

template <abi::Kind kKind, class RouteSet, class Group, class T>
HEDDLE_DEVICE void transfer_tile(Group group, Tile<T> dst, Tile<const T> src, int pe) {
  constexpr bool kGet = kKind == abi::Kind::get;
  require_synchronising_group<Group>();
  const TilePair<T> tiles = pair_of(kGet ? Remote::src : Remote::dst, dst, src);
  const bool usual = is_usual<T>(kGet ? tiles.src : tiles.dst, pe);
  if constexpr (kGet) enter_get(group);
  if constexpr (!kGet) group.sync();  // any thread may have written the source
  if (HEDDLE_UNLIKELY(!usual)) {
    call_waiting<Group::scope, RouteSet::kUnusual, transfer_any_tile<kKind, Group, RouteSet, T>>(tiles, pe);
  } else {
    transfer_mapped_tile<kKind>(group, tiles, pe);
  }
  group.sync();  // any thread may use the local side, or fence for all
}

template <bool kToAll, class Group, class T, class Op, class RouteSet>
HEDDLE_DEVICE void transfer_tile_with_team(Group group, Team team, Tile<T> dst, Tile<const T> src, Op op,
                                           RouteSet routes) {
  require_synchronising_group<Group>();
  group.sync();  // any thread may have written the source
  const abi::Call call = call_of(kToAll ? abi::Kind::put : abi::Kind::get, Group::scope, kWholeTeam);
  const TileMove<kToAll, T, Op> move{pair_of(kToAll ? Remote::dst : Remote::src, dst, src), op};
  const Members members = members_of(team, call);
  move.run(group, members, routes, move.route_among(members, routes, call));
  group.sync();  // any thread may use the local side, or fence for all
}

}  // namespace detail

/// The symmetric `dst` on `pe` becomes the local `src`.
template <class Group, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void put_tile(Group group, Tile<T> dst, typename Tile<T>::Source src, int pe,
                            RouteSet /*routes*/ = {}) {
  detail::transfer_tile<abi::Kind::put, RouteSet>(group, dst, src, pe);
}

/// The local `dst` becomes the symmetric `src` of `pe`.
template <class Group, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void get_tile(Group group, Tile<T> dst, typename Tile<T>::Source src, int pe,
                            RouteSet /*routes*/ = {}) {
  detail::transfer_tile<abi::Kind::get, RouteSet>(group, dst, src, pe);
}

// These two may go through the switch, so only a `barrier` on `team` orders them against the members' own
// accesses. One barrier serves any number of tiles. `options` is Routes or Staging.

/// The symmetric `dst` on every member becomes the caller's local `src`.
template <class Group, class T, class Options = FileStaging, unsigned kFileRoutes = route::of_file>
HEDDLE_DEVICE void put_tile_to_all(Group group, Team team, Tile<T> dst, typename Tile<T>::Source src,
                                   Options options = {}) {
  detail::transfer_tile_with_team<true>(group, team, dst, src, detail::NoOperator{},
                                        detail::routes_of<kFileRoutes>(options));
}

/// The caller's local `dst` becomes the members' symmetric `src`, combined as in `reduce`.
template <class Group, class T, class Op = Sum, class Options = FileStaging,
          unsigned kFileRoutes = route::of_file>
HEDDLE_DEVICE void get_reduced_tile(Group group, Team team, Tile<T> dst, typename Tile<T>::Source src,
                                    Op op = {}, Options options = {}) {
  detail::transfer_tile_with_team<false>(group, team, dst, src, op, detail::routes_of<kFileRoutes>(options));
}

}  // namespace heddle
