// How a call names its algorithm and routes, and the one policy that chooses for a call that names none.
#pragma once

#include <heddle/abi/arguments.hpp>
#include <heddle/abi/crossovers.hpp>
#include <heddle/algorithms/direct.cuh>
#include <heddle/algorithms/flags.cuh>
#include <heddle/algorithms/lane_shot.cuh>
#include <heddle/algorithms/network_shot.cuh>
#include <heddle/algorithms/pull.cuh>
#include <heddle/algorithms/two_shot.cuh>

namespace heddle {

/// Chooses in each call, by the size and the limits among the settings. The network route is called, unless
/// the call names its routes, and all else is inline.
struct Automatic {};

/// For calls that name none. Set it with, for example, -DHEDDLE_FILE_ALGORITHM=OneShot.
#ifdef HEDDLE_FILE_ALGORITHM
using FileAlgorithm = HEDDLE_FILE_ALGORITHM;
#else
using FileAlgorithm = Automatic;
#endif

/// A call's last argument, where it names both. An algorithm, Routes or Staging alone will do too.
template <class AlgorithmType, class RouteSet = FileRoutes>
struct Policy {
  using Algorithm = AlgorithmType;
  RouteSet routes{};
};
using FilePolicy = Policy<FileAlgorithm>;

namespace detail {

template <class T, class = void>
inline constexpr bool kIsAlgorithm = meta::is_same_v<T, Automatic>;
template <class T>
inline constexpr bool kIsAlgorithm<T, meta::void_t<decltype(T::id)>> = true;

template <class Algorithm>
inline constexpr bool kIsAutomatic = meta::is_same_v<Algorithm, Automatic>;
template <class C>
inline constexpr bool kFitsMailbox = !C::kPointers || sizeof(typename C::Element) <= kLargestMailboxElement;

template <class Defaults, class Algorithm, class RouteSet>
HEDDLE_DEVICE Policy<Algorithm, RouteSet> policy_of(Policy<Algorithm, RouteSet> policy) {
  return policy;
}
template <class Defaults, class Named>
HEDDLE_DEVICE auto policy_of([[maybe_unused]] Named named) {
  using DefaultRoutes = decltype(Defaults::routes);
  if constexpr (kIsAlgorithm<Named>) {
    return Policy<Named, DefaultRoutes>{};
  } else {
    const auto routes = routes_of<DefaultRoutes::kNamed>(named);
    return Policy<typename Defaults::Algorithm, meta::remove_cv_t<decltype(routes)>>{routes};
  }
}

/// What a direct call asks of its route.
template <class T, class Op>
HEDDLE_DEVICE Demand demand_of(const Arguments& a, int members, abi::Scope scope) {
  constexpr abi::Algorithm kDirect = abi::Algorithm::direct;
  const bool moves = a.bytes != 0;
  const uint64_t dst_end =
      moves && abi::shares_dst(a.kind, kDirect) ? offset_of(a.dst.address) + a.dst_extent(members) : 0;
  const uint64_t src_end =
      moves && abi::shares_src(a.kind, kDirect) ? offset_of(a.src.address) + a.src_extent(members) : 0;
  const bool fits_switch = !a.has(abi::CollectiveRow::kReduces) ||
                           (kSwitchReduces<T, Op> && !(is_float<T> && state().deterministic));
  const bool has_payload = a.has(abi::CollectiveRow::kPayload);
  const bool worth_fabric = has_payload && scope != abi::Scope::thread && a.bytes >= state().tuning.fabric;
  return {dst_end > src_end ? dst_end : src_end, fits_switch, worth_fabric, has_payload};
}

/// Whether a buffer that the direct algorithm would share is a function, or lies apart from the heap.
HEDDLE_DEVICE bool has_private_buffer(const Arguments& a) {
  if (!a.dst.is_memory || !a.src.is_memory) return true;
  const bool is_private = (abi::shares_dst(a.kind, abi::Algorithm::direct) && !is_symmetric(a.dst.address)) ||
                          (abi::shares_src(a.kind, abi::Algorithm::direct) && !is_symmetric(a.src.address));
  return is_private && a.bytes < kBeyondAnyHeap;  // the direct algorithm names an absurd count
}

template <class T, class Op, class RouteSet>
HEDDLE_DEVICE bool is_staged(const Arguments& a, abi::Scope scope, const Members& members,
                             const RouteSet& routes) {
  return staged_route(routes, members, inline_late<demand_of<T, Op>>(a, members.size(), scope)) !=
         abi::Route::peer;
}

/// Across the network, shots stand in for the direct algorithm where that is slower or cannot reach a buffer.
template <class Algorithm, class RouteSet>
inline constexpr bool kMayShoot =
    RouteSet::kNetwork && (kIsAutomatic<Algorithm> || meta::is_same_v<Algorithm, Direct>);

/// The choice of `Automatic`. It rests on what all members share: the team and the channel, the kind, the
/// scope and the size, and for a large message whether the buffers are symmetric.
template <class T, class Op, class RouteSet>
HEDDLE_DEVICE abi::Algorithm choose_algorithm(const Arguments& a, abi::Scope scope, const Members& members,
                                              const RouteSet& routes) {
  const abi::Message message{a.kind, scope, a.bytes, static_cast<uint32_t>(members.size()), members.rows()};
  const bool mapped = members.has(abi::kMapped);
  if (mapped && !is_staged<T, Op>(a, scope, members, routes)) {
    if (abi::suits_one_shot(state().tuning, message)) return abi::Algorithm::one_shot;
    if (abi::suits_two_shots(state().tuning, message)) return abi::Algorithm::two_shot;
  }
  if (!has_private_buffer(a) || (!mapped && a.dst.is_memory && a.src.is_memory))
    return abi::Algorithm::direct;
  return abi::gains_by_slices(message) ? abi::Algorithm::two_shot : abi::Algorithm::one_shot;
}

/// The blocks, at most `available`, that are worth their rounds when each member's call has `bytes`.
HEDDLE_DEVICE uint32_t useful_blocks(abi::Kind kind, uint64_t bytes, const Members& members,
                                     abi::Algorithm algorithm, uint32_t available) {
  if (members.has(abi::kNetwork))
    return least(available, abi::blocks_over_network(kind, bytes, members.size()));
  if (kind == abi::Kind::alltoallv) return available;  // only the device knows how much it moves
  const bool by_mailbox = algorithm == abi::Algorithm::one_shot || algorithm == abi::Algorithm::two_shot;
  const uint32_t bytes_per_block = by_mailbox ? 4 << 10 : 16 << 10;
  const bool sliced = abi::row_of(kind).has_one_message() && algorithm != abi::Algorithm::one_shot;
  const uint64_t blocks = bytes * static_cast<uint32_t>(sliced ? 1 : members.size()) / bytes_per_block;
  return blocks < 1 ? 1 : (blocks < available ? static_cast<uint32_t>(blocks) : available);
}

}  // namespace detail
}  // namespace heddle
