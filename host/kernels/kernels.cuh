// What the stream kernels of the collectives share. Each is one call of the device API by a grid.
#pragma once

#include <heddle/collectives.cuh>

namespace heddle::host {

/// What a collective takes of an SM. Twice as many fit, which is what a team's block limit assumes.
inline constexpr uint32_t kStreamThreads = 512;
#define HEDDLE_STREAM_KERNEL __global__ void __launch_bounds__(kStreamThreads, 2)

struct KernelCall {
  int team;
  detail::Arguments arguments;
  detail::Given given;
  uint32_t staging_bytes;  ///< of dynamic shared memory; 0 where the team has no use for it
  uint64_t capacity;       ///< this and the next: alltoallv
  Splits<void> splits;
};

using Kernel = void (*)(KernelCall);

template <abi::Kind kKind, class T, class Op = detail::NoOperator>
HEDDLE_DEVICE detail::Collective<kKind, T, T*, const T*, Op> collective_of(const KernelCall& call) {
  const detail::Arguments& a = call.arguments;
  return {static_cast<T*>(const_cast<void*>(a.dst.address)),
          static_cast<const T*>(a.src.address),
          a.bytes / sizeof(T),
          {},
          a.root,
          call.given};
}

template <class Algorithm, class Collective>
HEDDLE_DEVICE void run_on_stream(const KernelCall& call, const Collective& collective) {
  using StreamRoutes = Routes<route::all, detail::StreamStaging>;
  extern __shared__ __align__(128) char stream_staging[];
  detail::run_collective(detail::StreamGrid{}, call.team, collective,
                         Policy<Algorithm, StreamRoutes>{{{{stream_staging, call.staging_bytes}}}});
}

/// Serves reduce and reducescatter.
template <class T, class Op>
HEDDLE_STREAM_KERNEL reduce_kernel(KernelCall call) {
  if (call.arguments.kind == abi::Kind::reduce) {
    run_on_stream<Automatic>(call, collective_of<abi::Kind::reduce, T, Op>(call));
  } else {
    run_on_stream<Automatic>(call, collective_of<abi::Kind::reducescatter, T, Op>(call));
  }
}

template <class T, class Op>
Kernel reduce_kernel_for() {
  return reduce_kernel<typename detail::Moved<T, Op>::type, Op>;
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
