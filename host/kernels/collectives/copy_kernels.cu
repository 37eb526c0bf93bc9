// The stream kernels of the collectives that combine nothing.
#define HEDDLE_STATE_BY_ARGUMENT

#include "host/kernels/collectives/kernels.cuh"

namespace heddle::host {
namespace {

using abi::Kind;

template <Kind kKind>
HEDDLE_STREAM_KERNEL flags_kernel(const __grid_constant__ KernelCall call) {
  const auto c = collective_of<kKind, uint8_t>(call);
  on_channel(call, all_routes(call), c, detail::Flags::id,
             [&](auto& rounds) { detail::Flags::run(rounds, c); });
}

template <Kind kKind>
HEDDLE_STREAM_KERNEL bytes_kernel(const __grid_constant__ KernelCall call) {
  run_direct<Direct>(call, all_routes(call), collective_of<kKind, uint8_t>(call));
}

template <int kWidth>
HEDDLE_STREAM_KERNEL alltoalls_kernel(const __grid_constant__ KernelCall call) {
  using P = detail::Pack<kWidth>;
  run_direct<detail::DirectWithStrides>(
      call, all_routes(call),
      detail::Alltoalls<P>{collective_of<Kind::alltoalls, P>(call), call.dst_stride, call.src_stride});
}

template <class Count>
HEDDLE_STREAM_KERNEL alltoallv_kernel(const __grid_constant__ KernelCall call) {
  const Splits<Count> splits{
      static_cast<const Count*>(call.splits.send_counts), static_cast<const Count*>(call.splits.send_offsets),
      static_cast<Count*>(call.splits.received_counts), static_cast<Count*>(call.splits.received_offsets)};
  detail::Alltoallv<Count> c{collective_of<Kind::alltoallv, char>(call), call.count, splits};
  c.given.count = 0;
  run_direct<detail::DirectWithCounts>(call, all_routes(call), c);
}

template <Kind kKind>
Kernel flags_kernel_for(Form form) {
  if (form == Form::mapped_flags) return mapped_kernel<detail::Flags, kKind, uint8_t>;
  return form == Form::any_route ? flags_kernel<kKind> : nullptr;
}

template <Kind kKind>
Kernel bytes_kernel_for(Form form) {
  return form == Form::any_route ? bytes_kernel<kKind> : mapped_kernel_for<kKind, uint8_t>(form);
}

}  // namespace

Kernel copy_kernel(Form form, Kind kind, size_t width) {
  if (kind == Kind::sync) return flags_kernel_for<Kind::sync>(form);
  if (kind == Kind::barrier) return flags_kernel_for<Kind::barrier>(form);
  if (kind == Kind::alltoall) return bytes_kernel_for<Kind::alltoall>(form);
  if (kind == Kind::fcollect) return bytes_kernel_for<Kind::fcollect>(form);
  if (kind == Kind::broadcast) return bytes_kernel_for<Kind::broadcast>(form);
  if (form != Form::any_route) return nullptr;
  if (kind == Kind::alltoallv && width == 4) return alltoallv_kernel<int32_t>;
  if (kind == Kind::alltoallv && width == 8) return alltoallv_kernel<int64_t>;
  if (kind == Kind::alltoalls && width == 1) return alltoalls_kernel<1>;
  if (kind == Kind::alltoalls && width == 2) return alltoalls_kernel<2>;
  if (kind == Kind::alltoalls && width == 4) return alltoalls_kernel<4>;
  return kind == Kind::alltoalls && width == 8 ? alltoalls_kernel<8> : nullptr;
}

}  // namespace heddle::host
