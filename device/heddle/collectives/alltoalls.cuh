// Strided alltoall: meet, write each element where it belongs, meet.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 5 "heddle/collectives/alltoalls.cuh" 3
#endif

#include <heddle/collectives/call.cuh>

namespace heddle {
namespace detail {

/// Strides are in elements.
struct Strides {
  int64_t dst;
  int64_t src;
};

template <class P, class Group, class Route>
HEDDLE_OUTLINE void alltoalls_direct(Group group, Route route, Exchange x, Share share, P* dst, const P* src,
                                     Strides strides, uint64_t count) {
  meet(group, route, x, true);  // what a member did with its destination before its call comes first
  const Range part = share.cut({0, count}, sizeof(P));
  dst += static_cast<int64_t>(static_cast<uint32_t>(x.rank()) * count + part.first) * strides.dst;
  HEDDLE_NO_UNROLL
  for (int member = 0; member < x.size(); ++member) {
    const P* block =
        src + static_cast<int64_t>(static_cast<uint32_t>(member) * count + part.first) * strides.src;
    if constexpr (meta::is_same_v<Route, PeerRoute> || meta::is_same_v<Route, MultimemRoute>) {
      route.put_strided(group, x, member, dst, strides.dst, block, strides.src, part.count);
    } else {
      HEDDLE_NO_UNROLL
      for (int64_t i = 0; i < static_cast<int64_t>(part.count); ++i) {
        route.put(group, x, member, dst + i * strides.dst, block + i * strides.src, sizeof(P));
      }
    }
  }
  complete_moves(group, route, x);
}

/// `P` is the ElementPack of the request's type.
template <class P, class Group, class Stage>
HEDDLE_DEVICE void alltoalls_as(Group group, Team team, Request request, Stage staging) {
  request.fits_lines = false;
  run_collective(group, team, request, staging, [&](auto run) {
    run.commit(2);
    run.with_route([&](auto route) {
      alltoalls_direct(run.group, route, run.x, run.share, static_cast<P*>(request.dst),
                       static_cast<const P*>(request.src), {request.dst_stride, request.src_stride},
                       request.count);
    });
  });
}

}  // namespace detail

/// `alltoall` between buffers whose elements lie `dst_stride` and `src_stride` elements apart, 1 or more.
template <class Group, class T, class Stage = FileStaging>
HEDDLE_DEVICE void alltoalls(Group group, Team team, T* dst, const T* src, ptrdiff_t dst_stride,
                             ptrdiff_t src_stride, size_t count, Stage staging = {}) {
  auto request = detail::Request::of<detail::LayoutOf<T>>(abi::Kind::alltoalls, type_of<T>, dst, src, count);
  request.dst_stride = dst_stride;
  request.src_stride = src_stride;
  detail::alltoalls_as<detail::ElementPack<T>>(group, team, request, staging);
}

}  // namespace heddle
