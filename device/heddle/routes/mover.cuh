// Moves between the members' own buffers, on the route that a call has chosen.
//   peer      Loads and stores to the members' mapped spans.
//   multimem  The switch fans stores out and reduces loads. Moves to one member stay with peers.
//   network   The proxy for members that this PE does not map; see network.cuh.
//   fabric, bulk  Through the caller's shared memory; see staged.cuh.
#pragma once

#include <heddle/routes/network.cuh>
#include <heddle/routes/route_set.cuh>
#include <heddle/routes/staged.cuh>

namespace heddle::detail {

template <class T, class Op>
inline constexpr bool kSwitchReduces =
    instr::kHasMultimem && abi::switch_reduces(type_of<T>, operator_of<Op>);

/// The source that the switch combines. The stream kernels overload this.
template <class T, class Op>
HEDDLE_DEVICE Multicast<const T> combined_by(Multicast<const T> address, const Op& /*op*/) {
  return address;
}

/// How a call's rare routes are built. A lean function may call only lean ones.
template <class RouteSet, class Op>
inline constexpr Build kApartFor =
    !RouteSet::kStaged && (is_builtin<Op> || meta::is_same_v<Op, NoOperator>) ? Build::lean : Build::apart;

/// Every thread of the group makes each call, with equal arguments. Remote memory is named by a team rank and
/// a symmetric address. Moves take any size and alignment, and any memory that the caller can reach on the
/// local side. They need to be complete only at the group's next release.
template <class Group, class RouteSet, Build kBuild>
struct Mover {
  static constexpr bool kStaged = RouteSet::kStaged;
  static constexpr bool kAlone = Group::scope == abi::Scope::thread;

  Group group;
  const Members& members;
  const RouteSet& routes;
  abi::Route route;

  HEDDLE_DEVICE bool is_staged() const {
    return kStaged && (route == abi::Route::fabric || route == abi::Route::bulk);
  }
  HEDDLE_DEVICE bool is_multimem() const { return RouteSet::kMultimem && route == abi::Route::multimem; }
  /// Of data. Flags with staging may be built apart on a mapped team too.
  HEDDLE_DEVICE bool is_network() const {
    if constexpr (kBuild != Build::in_line) return !is_staged();  // see Rounds
    return RouteSet::kNetwork && HEDDLE_UNLIKELY(route == abi::Route::network);
  }
  HEDDLE_DEVICE StagedRoute staged() const { return {staging_for(group, routes.staging), route}; }

  /// Whether `put_all` sends its bytes over the link just once.
  HEDDLE_DEVICE bool multicasts() const {
    if constexpr (kStaged) {
      if (is_staged()) return staged().multicasts(members);
    }
    return is_multimem();
  }

  HEDDLE_DEVICE void put(int rank, void* dst, const void* src, uint64_t bytes) const {
    if constexpr (kStaged) {
      if (is_staged()) return staged().put(group, members, rank, dst, src, bytes);
    }
    const int pe = members.pe(rank);
    if (is_network() && !is_mapped(pe)) return network::put(group, pe, offset_of(dst), src, bytes);
    auto lanes = lanes_of(group);
    if constexpr (Group::scope > abi::Scope::warp) {
      // A short put takes only a few warps. Each target has others, so that such puts overlap.
      constexpr uint32_t kBytesPerWarp = 2048;
      const uint32_t in_turn = kWarpSize << instr::top_bit(lanes.size / kWarpSize | 1);  // a power of two
      if (all_of(bytes < in_turn * (kBytesPerWarp / kWarpSize), in_turn <= lanes.size)) {
        lanes.size = (static_cast<uint32_t>(bytes) + kBytesPerWarp - 1) / kBytesPerWarp * kWarpSize;
        if (lanes.rank >= in_turn) return;
        lanes.rank = (lanes.rank - static_cast<uint32_t>(rank) * lanes.size) & (in_turn - 1);
        if (lanes.rank >= lanes.size) return;
      }
    }
    call<kBuild, copy_bytes<kAlone>>(lanes, on_pe(dst, pe), src, bytes);
  }

  /// On a staged route, puts to each member its own `bytes`, which lie `stride` apart. Else gives false.
  HEDDLE_DEVICE bool deals_by_engine([[maybe_unused]] void* dst, [[maybe_unused]] const void* src,
                                     [[maybe_unused]] uint64_t stride,
                                     [[maybe_unused]] uint64_t bytes) const {
    if constexpr (kStaged) {
      if (is_staged()) staged().deal(group, members, dst, src, stride, bytes);
    }
    return is_staged();
  }

  /// Strides are in elements.
  template <class P>
  HEDDLE_DEVICE void put_strided(int rank, P* dst, int64_t dst_stride, const P* src, int64_t src_stride,
                                 uint64_t count) const {
    if constexpr (kStaged) {
      if (is_staged())
        return staged().put_strided(group, members, rank, dst, dst_stride, src, src_stride, count);
    }
    const int pe = members.pe(rank);
    HEDDLE_NO_UNROLL
    for (int64_t i = group.rank(); i < static_cast<int64_t>(count); i += group.size()) {
      if (is_network() && !is_mapped(pe)) {
        network::put(Thread{}, pe, offset_of(dst + i * dst_stride), src + i * src_stride, sizeof(P));
      } else {
        store_pack(on_pe(dst, pe) + i * dst_stride, 0, load_pack<P, NoOperator>(src + i * src_stride, 0));
      }
    }
  }

  // The network has neither of these two: a collective takes two levels there.

  /// To every member, from the right-hand neighbour on, so that the members' stores spread over the links.
  HEDDLE_DEVICE void put_all(void* dst, const void* src, uint64_t bytes) const {
    if constexpr (kStaged) {
      if (is_staged()) return staged().put_all(group, members, dst, src, bytes, dst == src);
    }
    auto* to = static_cast<char*>(dst);
    const auto* from = static_cast<const char*>(src);
    if constexpr (RouteSet::kMultimem) {
      if (is_multimem()) return copy_to(group, from, on_switch(members.team(), to), bytes);
    }
    copy_to(group, from, MemberCopies<char>{to, members, members.after(1), receivers(dst, src)}, bytes);
  }

  /// dst[i] = the members' src[i], combined in rank order. `kToAll` writes it to every member's `dst`, which
  /// may be `src`; otherwise `dst` is any address.
  template <bool kToAll, class T, class Op>
  HEDDLE_DEVICE void reduce(T* dst, const T* src, uint64_t count, Op op) const {
    if constexpr (kStaged) {
      if (is_staged()) return staged().reduce(group, members, kToAll, dst, src, count, op);
    }
    if constexpr (RouteSet::kMultimem && kSwitchReduces<T, Op>) {
      if (is_multimem()) {
        const auto combined = combined_by(on_switch(members.team(), src), op);
        if constexpr (kToAll) return reduce_copy(group, combined, on_switch(members.team(), dst), count, op);
        if constexpr (!kToAll) return reduce_copy(group, combined, dst, count, op);
      }
    }
    const MemberCopies<const T> sources{src, members, 0, members.size()};
    if constexpr (kToAll)
      reduce_copy(group, sources, MemberCopies<T>{dst, members, 0, members.size()}, count, op);
    if constexpr (!kToAll) reduce_copy(group, sources, dst, count, op);
  }

 private:
  /// This member comes last, and is left out if its bytes are in place.
  HEDDLE_DEVICE int receivers(const void* dst, const void* src) const {
    return members.size() - (dst == src ? 1 : 0);
  }
};

}  // namespace heddle::detail
