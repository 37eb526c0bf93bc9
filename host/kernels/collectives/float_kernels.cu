#define HEDDLE_STATE_BY_ARGUMENT

#include "host/kernels/collectives/reduction_kernels.cuh"

namespace heddle::host {

Kernel float_kernel(Form form, abi::Type type) {
  if (type == abi::Type::e4m3) return reduction_kernel_for<__nv_fp8_e4m3>(form);
  if (type == abi::Type::e5m2) return reduction_kernel_for<__nv_fp8_e5m2>(form);
  if (type == abi::Type::f16) return reduction_kernel_for<__half>(form);
  if (type == abi::Type::bf16) return reduction_kernel_for<__nv_bfloat16>(form);
  if (type == abi::Type::f64) return reduction_kernel_for<double>(form);
  return type == abi::Type::f32 ? reduction_kernel_for<float>(form) : nullptr;
}

}  // namespace heddle::host
