// The stream kernels that reduce floating-point types.
#include "host/kernels/kernels.cuh"

namespace heddle::host {

Kernel float_kernel(abi::Type type, abi::Operator op) {
  if (type == abi::Type::f16) return arithmetic_kernel_for<__half>(op);
  if (type == abi::Type::bf16) return arithmetic_kernel_for<__nv_bfloat16>(op);
  if (type == abi::Type::f32) return arithmetic_kernel_for<float>(op);
  return type == abi::Type::f64 ? arithmetic_kernel_for<double>(op) : nullptr;
}

}  // namespace heddle::host
