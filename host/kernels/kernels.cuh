// What the stream kernels of the collectives share. Each is one call of the device API by a grid.
#pragma once

#include <heddle/collectives.cuh>

namespace heddle::host {

/// What a collective takes of an SM. Twice as many fit, which is what a team's block limit assumes.
inline constexpr uint32_t kStreamThreads = 512;
#define HEDDLE_STREAM_KERNEL __global__ void __launch_bounds__(kStreamThreads, 2)

struct KernelCall {
  int team;
  detail::Request request;
  uint32_t staging_bytes;  ///< of dynamic shared memory; 0 where the team has no use for it
  Splits<void> splits;
};

using Kernel = void (*)(KernelCall);

/// The request as one of `kKind`, so that the compiler drops what other kinds need.
template <abi::Kind kKind>
HEDDLE_DEVICE detail::Request request_as(const KernelCall& call) {
  detail::Request request = call.request;
  request.kind = kKind;
  if constexpr (kKind != abi::Kind::alltoalls) request.dst_stride = request.src_stride = 1;
  return request;
}

HEDDLE_DEVICE Staging staging_of(const KernelCall& call) {
  extern __shared__ __align__(128) char stream_staging[];
  return {stream_staging, call.staging_bytes};
}

/// Serves reduce and reducescatter.
template <class T, class Op>
HEDDLE_STREAM_KERNEL reduce_kernel(KernelCall call) {
  detail::Request request = call.request.kind == abi::Kind::reduce
                                ? request_as<abi::Kind::reduce>(call)
                                : request_as<abi::Kind::reducescatter>(call);
  if constexpr (!is_bitwise<Op>) request.element_bytes = request.alignment = sizeof(T);  // as a constant
  detail::reduce_as<detail::Half::both, T>(detail::StreamGrid{}, call.team, request, Op{}, staging_of(call));
}

template <class T, class Op>
Kernel reduce_kernel_for() {
  return reduce_kernel<typename detail::Combined<T, Op>::type, Op>;
}

template <class T>
Kernel arithmetic_kernel_for(abi::Operator op) {
  if (op == abi::Operator::sum) return reduce_kernel_for<T, Sum>();
  if (op == abi::Operator::prod) return reduce_kernel_for<T, Prod>();
  if (op == abi::Operator::min) return reduce_kernel_for<T, Min>();
  return op == abi::Operator::max ? reduce_kernel_for<T, Max>() : nullptr;
}

// Each gives null for what it does not hold. They are files of their own so that they compile side by side.
Kernel copy_kernel(abi::Kind kind, size_t width);
Kernel float_kernel(abi::Type type, abi::Operator op);
Kernel narrow_integer_kernel(abi::Type type, abi::Operator op);
Kernel wide_integer_kernel(abi::Type type, abi::Operator op);

}  // namespace heddle::host
