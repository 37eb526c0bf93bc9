// The stream kernels of complex products. They are rare, so one kernel serves every size and route.
#define HEDDLE_STATE_BY_ARGUMENT

#include <heddle/primitives/complex.cuh>

#include "host/kernels/collectives/kernels.cuh"

namespace heddle::host {
namespace {

template <class Part>
HEDDLE_STREAM_KERNEL product_kernel(const __grid_constant__ KernelCall call) {
  using T = detail::Complex<Part>;
  if (call.kind == abi::Kind::reduce)
    return run_direct<Direct>(call, all_routes(call), collective_of<abi::Kind::reduce, T, Prod>(call));
  run_direct<Direct>(call, all_routes(call), collective_of<abi::Kind::reducescatter, T, Prod>(call));
}

}  // namespace

Kernel complex_product_kernel(Form form, abi::Type type) {
  if (form != Form::any_route) return nullptr;
  return type == abi::Type::complex_f32 ? product_kernel<float> : product_kernel<double>;
}

}  // namespace heddle::host
