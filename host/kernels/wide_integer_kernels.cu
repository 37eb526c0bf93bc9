// The stream kernels that reduce 32- and 64-bit integers.
#include "host/kernels/kernels.cuh"

namespace heddle::host {

Kernel wide_integer_kernel(abi::Type type, abi::Operator op) {
  if (type == abi::Type::i32) return arithmetic_kernel_for<int32_t>(op);
  if (type == abi::Type::u32) return arithmetic_kernel_for<uint32_t>(op);
  if (type == abi::Type::i64) return arithmetic_kernel_for<int64_t>(op);
  return type == abi::Type::u64 ? arithmetic_kernel_for<uint64_t>(op) : nullptr;
}

}  // namespace heddle::host
