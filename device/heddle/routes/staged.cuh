// The fabric and bulk routes: moves pass through the caller's shared memory, by `fabric.*` on the members'
// endpoints or by the bulk engine on their mapped spans. Every move is complete when it returns.
#pragma once

#include <heddle/routes/peer.cuh>
#include <heddle/routes/staged_copy.cuh>
#include <heddle/routes/staged_reduce.cuh>

namespace heddle::detail {

class StagedRoute {
 public:
  /// `route` is fabric or bulk. With fabric, the call's buffers lie below the team's `endpoint_end`.
  HEDDLE_DEVICE StagedRoute(Staging staging, abi::Route route)
      : staging_(staging), by_endpoint_(instr::kHasFabric && route == abi::Route::fabric) {}

  template <class Group>
  HEDDLE_DEVICE void signal(Group group, const Exchange& x, bool release) const {
    // Buffers are written by pointer and read by the engines, and the other way round.
    if (release && static_cast<int>(group.rank()) < x.size()) fabric::fence_all<MemoryOrder::release>();
    if (!instr::kHasFabric || x.has(abi::kMapped)) return PeerRoute::signal(group, x, false);
    const instr::Word16 flag{flagged(0, x.flag()), 0};
    if (group.rank() == 0) instr::store_relaxed(reinterpret_cast<uint64_t*>(x.slot(x.rank())), flag.low);
    put_all(group, x, x.slot(x.rank()), &flag, sizeof flag, true);
  }

  template <class Group>
  HEDDLE_DEVICE static void wait(Group group, const Exchange& x) {
    await_flags(group, x);
    // The other half of the fence in `signal`.
    if (static_cast<int>(group.rank()) < x.size()) fabric::fence_all<MemoryOrder::acquire>();
  }

  HEDDLE_DEVICE bool multicasts(const Exchange& x) const {
    return by_endpoint_ && x.has(abi::kMulticastEndpoint);
  }

  template <class Group>
  HEDDLE_DEVICE void put(Group group, const Exchange& x, int rank, void* dst, const void* src,
                         uint64_t bytes) const {
    engine::staged_copy(group, link(x), {static_cast<int16_t>(rank), 1, false}, static_cast<char*>(dst),
                        static_cast<const char*>(src), bytes);
  }

  /// Strides are in elements.
  template <class Group, class P>
  HEDDLE_DEVICE void put_strided(Group group, const Exchange& x, int rank, P* dst, int64_t dst_stride,
                                 const P* src, int64_t src_stride, uint64_t count) const {
    constexpr auto kSize = static_cast<int64_t>(sizeof(P));
    engine::staged_scatter(group, link(x), rank, reinterpret_cast<char*>(dst),
                           reinterpret_cast<const char*>(src),
                           {dst_stride * kSize, src_stride * kSize, sizeof(P)}, count);
  }

  template <class Group>
  HEDDLE_DEVICE void put_all(Group group, const Exchange& x, void* dst, const void* src, uint64_t bytes,
                             bool skip_self) const {
    engine::staged_copy(group, link(x), everyone(x, skip_self), static_cast<char*>(dst),
                        static_cast<const char*>(src), bytes);
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE void reduce(Group group, const Exchange& x, T* local, const T* src, uint64_t count,
                            Op op) const {
    reduce_to(group, x, {0, 0, false}, local, src, count, op);
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE void reduce_to_all(Group group, const Exchange& x, T* dst, const T* src, uint64_t count,
                                   Op op) const {
    reduce_to(group, x, everyone(x, false), dst, src, count, op);
  }

 private:
  HEDDLE_DEVICE engine::Link link(const Exchange& x) const {
    const uint32_t most = engine::most_staging_bytes(x.size());
    return {x.team, static_cast<char*>(staging_.base), staging_.bytes < most ? staging_.bytes : most,
            by_endpoint_};
  }

  /// From the right-hand neighbour on, so that the members' writes spread over the links.
  HEDDLE_DEVICE engine::Receivers everyone(const Exchange& x, bool skip_self) const {
    return {static_cast<int16_t>(x.rank() + 1), static_cast<int16_t>(x.size() - (skip_self ? 1 : 0)),
            multicasts(x)};
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE void reduce_to(Group group, const Exchange& x, engine::Receivers receivers, T* dst,
                               const T* src, uint64_t count, Op op) const {
    if (count == 0) return;
    engine::Reduction job{};
    job.dst = reinterpret_cast<char*>(dst);
    job.src = reinterpret_cast<const char*>(src);
    job.bytes = count * sizeof(T);
    job.receivers = receivers;
    engine::staged_reduce<T>(group, link(x), job, multicasts(x), op);
  }

  Staging staging_;
  bool by_endpoint_;
};

}  // namespace heddle::detail
