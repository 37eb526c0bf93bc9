// The sums that training and inference wait for have kernels of their own.
#define HEDDLE_STATE_BY_ARGUMENT

#include "host/kernels/collectives/kernels.cuh"

namespace heddle::host {
namespace {

template <class T>
Kernel sum_kernel_for(Form form, abi::Kind kind) {
  if (kind == abi::Kind::reduce) return mapped_kernel_for<abi::Kind::reduce, T, Sum>(form);
  return kind == abi::Kind::reducescatter ? mapped_kernel_for<abi::Kind::reducescatter, T, Sum>(form)
                                          : nullptr;
}

}  // namespace

Kernel sum_kernel(Form form, abi::Kind kind, abi::Type type) {
  if (type == abi::Type::f16) return sum_kernel_for<__half>(form, kind);
  if (type == abi::Type::bf16) return sum_kernel_for<__nv_bfloat16>(form, kind);
  return type == abi::Type::f32 ? sum_kernel_for<float>(form, kind) : nullptr;
}

}  // namespace heddle::host
