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
HEDDLE_OUTLINE void alltoalls_direct(Group group, Direct<Route>& job, Strides strides) {
  meet(group, job);  // what a member did with its destination before its call comes first
  HEDDLE_NO_UNROLL
  for (int turn = 1; turn <= job.x.size(); ++turn) {
    const uint64_t count = job.bytes / sizeof(P);
    const Range part = job.share.cut({0, count}, sizeof(P));
    const auto first_of = [&](int block) {
      return static_cast<int64_t>(static_cast<uint32_t>(block) * count + part.first);
    };
    const int member = job.x.after(turn);
    job.route.put_strided(group, job.x, member,
                          reinterpret_cast<P*>(job.dst) + first_of(job.x.rank()) * strides.dst, strides.dst,
                          reinterpret_cast<const P*>(job.src) + first_of(member) * strides.src, strides.src,
                          part.count);
  }
  complete_moves(group, job);
}

/// `P` is the ElementPack of the request's type.
template <class P, class Group, class Stage>
HEDDLE_DEVICE void alltoalls_as(Group group, Team team, Request request, Stage staging) {
  request.fits_lines = false;
  run_collective<Half::both>(group, team, request, staging, NoShots{}, [&](auto& run) {
    run.commit(2);
    run.run_direct(request, [&](auto& job) {
      alltoalls_direct<P>(run.group, job, {request.dst_stride, request.src_stride});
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
