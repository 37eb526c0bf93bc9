// Which routes a call may take. Only their code is compiled into it.
#pragma once

#include <heddle/core/apart.cuh>
#include <heddle/core/team.cuh>
#include <heddle/instructions/bulk.cuh>
#include <heddle/instructions/multimem.cuh>
#include <heddle/routes/staging.cuh>

namespace heddle {

/// Sets of routes, to be joined with `|`. The others build on `peer`, so it is part of every set.
namespace route {
inline constexpr unsigned peer = 1U << static_cast<int>(abi::Route::peer);
inline constexpr unsigned multimem = 1U << static_cast<int>(abi::Route::multimem);
inline constexpr unsigned fabric = 1U << static_cast<int>(abi::Route::fabric);
inline constexpr unsigned bulk = 1U << static_cast<int>(abi::Route::bulk);
inline constexpr unsigned network = 1U << static_cast<int>(abi::Route::network);
inline constexpr unsigned mapped = peer | multimem;
inline constexpr unsigned all = mapped | fabric | bulk | network;

/// For calls that name none. Set it with, for example, -DHEDDLE_FILE_ROUTES=mapped.
#ifdef HEDDLE_FILE_ROUTES
constexpr unsigned of_file = HEDDLE_FILE_ROUTES;
#else
constexpr unsigned of_file = all;
#endif
}  // namespace route

/// The last argument of a call or a Channel that may take only the routes in `kSet`. With fewer than all, the
/// call is inline. A team or PE that needs another route ends the job with a message that names it.
/// The fabric and bulk routes also need `staging`.
template <unsigned kSet, class Stage = FileStaging>
struct Routes {
  static_assert(kSet != 0 && kSet <= route::all, "name routes from heddle::route, such as route::mapped");
  static constexpr bool kAll = (kSet | route::peer) == route::all;
  static constexpr bool kMultimem = (kSet & route::multimem) != 0 && instr::kHasMultimem;
  static constexpr bool kNetwork = (kSet & route::network) != 0;
  static constexpr bool kStaging = !meta::is_same_v<Stage, NoStaging>;
  static constexpr bool kFabric = (kSet & route::fabric) != 0 && kStaging && instr::kHasFabric;
  static constexpr bool kBulk = (kSet & route::bulk) != 0 && kStaging && instr::kHasBulk;
  static constexpr bool kStaged = kFabric || kBulk;
  /// How the unusual cases of a short call are built.
  static constexpr detail::Build kUnusual = kAll ? detail::Build::lean : detail::Build::in_line;
  static constexpr unsigned kNamed = kSet;

  Stage staging{};

  HEDDLE_DEVICE bool has_staging() const {
    if constexpr (meta::is_same_v<Stage, detail::StreamStaging>) return staging.bytes != 0;
    return kStaging;
  }
};

using FileRoutes = Routes<route::of_file>;

namespace detail {

/// What a call asks of its route. All members ask the same.
struct Demand {
  uint64_t end = 0;           ///< of the symmetric buffers, as an offset in the span
  bool fits_switch = true;    ///< the switch has the operation
  bool worth_fabric = false;  ///< it is large enough for endpoints where peers would do
  bool has_payload = false;
};

/// The staged route that is due, or `peer` for none.
template <class RouteSet>
HEDDLE_DEVICE abi::Route staged_route(const RouteSet& routes, const Members& members, Demand demand) {
  if (!routes.has_staging()) return abi::Route::peer;
  if (RouteSet::kBulk && members.has(abi::kForceBulk) && members.has(abi::kMapped)) return abi::Route::bulk;
  const bool wanted = members.has(abi::kForceFabric) || !members.has(abi::kMapped) ||
                      (demand.worth_fabric && members.has(abi::kLargeByFabric));
  const bool possible = RouteSet::kFabric && members.has(abi::kEndpoints);
  return wanted && possible && demand.end <= members.team().entry().endpoint_end ? abi::Route::fabric
                                                                                 : abi::Route::peer;
}

/// The route between members that map each other.
template <class RouteSet>
HEDDLE_DEVICE abi::Route mapped_route(const Members& members, Demand demand) {
  const bool on_switch = RouteSet::kMultimem && demand.fits_switch &&
                         members.has(demand.has_payload ? abi::kMulticastData : abi::kMulticast) &&
                         (demand.end == 0 || demand.end <= members.team().entry().multicast_end);
  return on_switch ? abi::Route::multimem : abi::Route::peer;
}

/// The route of flags and direct moves. Fails in the name of `call` if none in the set reaches every member.
template <class RouteSet>
HEDDLE_DEVICE abi::Route choose_route(const RouteSet& routes, const Members& members, Demand demand,
                                      const abi::Call& call) {
  const abi::Route staged = staged_route(routes, members, demand);
  if (staged != abi::Route::peer) return staged;
  if (!HEDDLE_UNLIKELY(!members.has(abi::kMapped))) return mapped_route<RouteSet>(members, demand);
  if (RouteSet::kNetwork && members.has(abi::kNetwork)) return abi::Route::network;

  using abi::Fault;
  const abi::Route needed = members.has(abi::kNetwork) ? abi::Route::network : abi::Route::fabric;
  const Fault of_endpoints = !routes.has_staging()
                                 ? Fault::needs_staging
                                 : (instr::kHasFabric ? Fault::unreachable : Fault::no_fabric_code);
  const bool left_out = (RouteSet::kNamed >> static_cast<int>(needed) & 1) == 0;
  fail(left_out ? Fault::route_left_out : of_endpoints, call, members.team().handle(),
       static_cast<uint64_t>(needed));
}

HEDDLE_DEVICE void require_mapped(const Members& members, const abi::Call& call) {
  if (HEDDLE_UNLIKELY(!members.has(abi::kMapped)))
    fail(abi::Fault::needs_mapping, call, members.team().handle(), 0);
}

/// The route of values in registers, which no staged route carries.
template <class RouteSet>
HEDDLE_DEVICE abi::Route route_of_values(const Members& members, const abi::Call& call) {
  if (!members.has(abi::kNetwork)) require_mapped(members, call);
  return choose_route(Routes<RouteSet::kNamed, NoStaging>{}, members, {}, call);
}

/// A call's last argument as a set of routes: it is one, or it is staging for the default set.
template <unsigned kDefault, unsigned kSet, class Stage>
HEDDLE_DEVICE Routes<kSet, Stage> routes_of(Routes<kSet, Stage> routes) {
  return routes;
}
template <unsigned kDefault, class Stage>
HEDDLE_DEVICE Routes<kDefault, Stage> routes_of(Stage staging) {
  return {staging};
}

}  // namespace detail
}  // namespace heddle
