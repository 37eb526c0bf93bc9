// The fabric and bulk routes: moves pass through the caller's shared memory, by `fabric.*` on the members'
// endpoints or by the bulk engine on their mapped spans. Every move is complete when it returns.
#pragma once

#include <heddle/routes/staged_copy.cuh>
#include <heddle/routes/staged_reduce.cuh>

namespace heddle::detail {

class StagedRoute {
 public:
  /// `route` is fabric or bulk. With fabric, the call's buffers lie below the team's `endpoint_end`.
  HEDDLE_DEVICE StagedRoute(Staging staging, abi::Route route)
      : staging_(staging), by_endpoint_(instr::kHasFabric && route == abi::Route::fabric) {}

  HEDDLE_DEVICE bool multicasts(const Members& members) const {
    return by_endpoint_ && members.has(abi::kMulticastEndpoint);
  }

  template <class Group>
  HEDDLE_DEVICE void put(Group group, const Members& members, int rank, void* dst, const void* src,
                         uint64_t bytes) const {
    engine::staged_copy(group, link(members), {static_cast<int16_t>(rank), 1, false}, static_cast<char*>(dst),
                        static_cast<const char*>(src), bytes);
  }

  template <class Group>
  HEDDLE_DEVICE void deal(Group group, const Members& members, void* dst, const void* src, uint64_t stride,
                          uint64_t bytes) const {
    engine::staged_deal(group, link(members), static_cast<char*>(dst), static_cast<const char*>(src), stride,
                        bytes);
  }

  /// Strides are in elements.
  template <class Group, class P>
  HEDDLE_DEVICE void put_strided(Group group, const Members& members, int rank, P* dst, int64_t dst_stride,
                                 const P* src, int64_t src_stride, uint64_t count) const {
    constexpr auto kSize = static_cast<int64_t>(sizeof(P));
    engine::staged_scatter(group, link(members), rank, reinterpret_cast<char*>(dst),
                           reinterpret_cast<const char*>(src),
                           {dst_stride * kSize, src_stride * kSize, sizeof(P)}, count);
  }

  template <class Group>
  HEDDLE_DEVICE void put_all(Group group, const Members& members, void* dst, const void* src, uint64_t bytes,
                             bool skip_self) const {
    engine::staged_copy(group, link(members), everyone(members, skip_self), static_cast<char*>(dst),
                        static_cast<const char*>(src), bytes);
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE void reduce(Group group, const Members& members, bool to_all, T* dst, const T* src,
                            uint64_t count, Op op) const {
    if (count == 0) return;
    engine::Reduction job{};
    job.dst = reinterpret_cast<char*>(dst);
    job.src = reinterpret_cast<const char*>(src);
    job.bytes = count * sizeof(T);
    job.receivers = to_all ? everyone(members, false) : engine::Receivers{0, 0, false};
    engine::staged_reduce<T>(group, link(members), job, multicasts(members), op);
  }

 private:
  HEDDLE_DEVICE engine::Link link(const Members& members) const {
    const uint32_t most = engine::most_staging_bytes(members.size());
    return {members.team(), static_cast<char*>(staging_.base), staging_.bytes < most ? staging_.bytes : most,
            by_endpoint_};
  }

  /// From the right-hand neighbour on, so that the members' writes spread over the links.
  HEDDLE_DEVICE engine::Receivers everyone(const Members& members, bool skip_self) const {
    return {static_cast<int16_t>(members.rank() + 1),
            static_cast<int16_t>(members.size() - (skip_self ? 1 : 0)), multicasts(members)};
  }

  Staging staging_;
  bool by_endpoint_;
};

}  // namespace heddle::detail
