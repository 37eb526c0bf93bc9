// The stream kernels that serve every reduction of a type, with any operator.
#pragma once

#include "host/kernels/collectives/kernels.cuh"

namespace heddle::host {

template <class T>
HEDDLE_STREAM_KERNEL one_shot_reduction(const __grid_constant__ KernelCall call) {
  using abi::Kind;
  using Op = detail::AnyOperator;
  if (call.kind == Kind::reduce) return run_mapped<StreamOneShot, Kind::reduce, T, Op>(call);
  if (call.kind == Kind::reducescatter) return run_mapped<StreamOneShot, Kind::reducescatter, T, Op>(call);
  run_mapped<StreamOneShot, Kind::reduce_to_root, T, Op>(call);
}

template <class T>
HEDDLE_STREAM_KERNEL any_route_reduction(const __grid_constant__ KernelCall call) {
  using abi::Kind;
  using Op = detail::AnyOperator;
  const AllRoutes routes = all_routes(call);
  if (call.kind == Kind::reduce)
    return run_direct<Direct>(call, routes, collective_of<Kind::reduce, T, Op>(call));
  if (call.kind == Kind::reducescatter)
    return run_direct<Direct>(call, routes, collective_of<Kind::reducescatter, T, Op>(call));
  run_direct<Direct>(call, routes, collective_of<Kind::reduce_to_root, T, Op>(call));
}

template <class T>
Kernel reduction_kernel_for(Form form) {
  if (form == Form::one_shot) return one_shot_reduction<T>;
  if (form == Form::two_shot) return mapped_kernel<TwoShot, abi::Kind::reduce, T, detail::AnyOperator>;
  return form == Form::any_route ? any_route_reduction<T> : nullptr;
}

}  // namespace heddle::host
