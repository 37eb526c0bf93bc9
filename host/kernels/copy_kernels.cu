// The stream kernels of the collectives that combine nothing.
#include "host/kernels/kernels.cuh"

namespace heddle::host {
namespace {

using abi::Kind;
using detail::StreamGrid;

HEDDLE_STREAM_KERNEL flags_kernel(KernelCall call) {
  detail::flag_round(StreamGrid{}, call.team, call.request.kind, staging_of(call));
}

template <Kind kKind>
HEDDLE_STREAM_KERNEL gather_kernel(KernelCall call) {
  detail::gather<detail::Half::both, kKind>(StreamGrid{}, call.team, request_as<kKind>(call),
                                            staging_of(call));
}

HEDDLE_STREAM_KERNEL broadcast_kernel(KernelCall call) {
  detail::broadcast_bytes<detail::Half::both>(StreamGrid{}, call.team, request_as<Kind::broadcast>(call),
                                              staging_of(call));
}

template <int kWidth>
HEDDLE_STREAM_KERNEL alltoalls_kernel(KernelCall call) {
  detail::alltoalls_as<detail::Pack<kWidth>>(StreamGrid{}, call.team, request_as<Kind::alltoalls>(call),
                                             staging_of(call));
}

template <class Count>
HEDDLE_STREAM_KERNEL alltoallv_kernel(KernelCall call) {
  const Splits<Count> splits{
      static_cast<const Count*>(call.splits.send_counts), static_cast<const Count*>(call.splits.send_offsets),
      static_cast<Count*>(call.splits.received_counts), static_cast<Count*>(call.splits.received_offsets)};
  detail::alltoallv_bytes(StreamGrid{}, call.team, request_as<Kind::alltoallv>(call), splits,
                          staging_of(call));
}

}  // namespace

Kernel copy_kernel(Kind kind, size_t width) {
  if (kind == Kind::sync || kind == Kind::barrier) return flags_kernel;
  if (kind == Kind::alltoall) return gather_kernel<Kind::alltoall>;
  if (kind == Kind::fcollect) return gather_kernel<Kind::fcollect>;
  if (kind == Kind::broadcast) return broadcast_kernel;
  if (kind == Kind::alltoallv && width == 4) return alltoallv_kernel<int32_t>;
  if (kind == Kind::alltoallv && width == 8) return alltoallv_kernel<int64_t>;
  if (kind == Kind::alltoalls && width == 1) return alltoalls_kernel<1>;
  if (kind == Kind::alltoalls && width == 2) return alltoalls_kernel<2>;
  if (kind == Kind::alltoalls && width == 4) return alltoalls_kernel<4>;
  return kind == Kind::alltoalls && width == 8 ? alltoalls_kernel<8> : nullptr;
}

}  // namespace heddle::host
