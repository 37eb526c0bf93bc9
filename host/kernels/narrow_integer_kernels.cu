// The stream kernels that reduce 8- and 16-bit integers, and the bits of integers of any width.
#include "host/kernels/kernels.cuh"

namespace heddle::host {

Kernel narrow_integer_kernel(abi::Type type, abi::Operator op) {
  if (type < abi::Type::i8 || type > abi::Type::u64) return nullptr;
  if (op == abi::Operator::bit_and) return reduce_kernel_for<uint8_t, And>();
  if (op == abi::Operator::bit_or) return reduce_kernel_for<uint8_t, Or>();
  if (op == abi::Operator::bit_xor) return reduce_kernel_for<uint8_t, Xor>();
  if (type == abi::Type::i8) return arithmetic_kernel_for<int8_t>(op);
  if (type == abi::Type::u8) return arithmetic_kernel_for<uint8_t>(op);
  if (type == abi::Type::i16) return arithmetic_kernel_for<int16_t>(op);
  return type == abi::Type::u16 ? arithmetic_kernel_for<uint16_t>(op) : nullptr;
}

}  // namespace heddle::host
