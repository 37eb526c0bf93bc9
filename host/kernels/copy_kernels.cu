// The stream kernels of the collectives that combine nothing.
#include "host/kernels/kernels.cuh"

namespace heddle::host {
namespace {

using abi::Kind;

template <Kind kKind, class Algorithm>
HEDDLE_STREAM_KERNEL bytes_kernel(KernelCall call) {
  run_on_stream<Algorithm>(call, collective_of<kKind, uint8_t>(call));
}

template <int kWidth>
HEDDLE_STREAM_KERNEL alltoalls_kernel(KernelCall call) {
  using P = detail::Pack<kWidth>;
  run_on_stream<detail::DirectWithStrides>(
      call, detail::Alltoalls<P>{collective_of<Kind::alltoalls, P>(call), call.arguments.dst.stride,
                                 call.arguments.src.stride});
}

template <class Count>
HEDDLE_STREAM_KERNEL alltoallv_kernel(KernelCall call) {
  const Splits<Count> splits{
      static_cast<const Count*>(call.splits.send_counts), static_cast<const Count*>(call.splits.send_offsets),
      static_cast<Count*>(call.splits.received_counts), static_cast<Count*>(call.splits.received_offsets)};
  run_on_stream<detail::DirectWithCounts>(
      call, detail::Alltoallv<Count>{collective_of<Kind::alltoallv, char>(call), call.capacity, splits});
}

}  // namespace

Kernel copy_kernel(Kind kind, size_t width) {
  if (kind == Kind::sync) return bytes_kernel<Kind::sync, detail::Flags>;
  if (kind == Kind::barrier) return bytes_kernel<Kind::barrier, detail::Flags>;
  if (kind == Kind::alltoall) return bytes_kernel<Kind::alltoall, Automatic>;
  if (kind == Kind::fcollect) return bytes_kernel<Kind::fcollect, Automatic>;
  if (kind == Kind::broadcast) return bytes_kernel<Kind::broadcast, Automatic>;
  if (kind == Kind::alltoallv && width == 4) return alltoallv_kernel<int32_t>;
  if (kind == Kind::alltoallv && width == 8) return alltoallv_kernel<int64_t>;
  if (kind == Kind::alltoalls && width == 1) return alltoalls_kernel<1>;
  if (kind == Kind::alltoalls && width == 2) return alltoalls_kernel<2>;
  if (kind == Kind::alltoalls && width == 4) return alltoalls_kernel<4>;
  return kind == Kind::alltoalls && width == 8 ? alltoalls_kernel<8> : nullptr;
}

}  // namespace heddle::host
