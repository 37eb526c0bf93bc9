#define HEDDLE_STATE_BY_ARGUMENT

#include "host/kernels/collectives/reduction_kernels.cuh"

namespace heddle::host {

Kernel integer_kernel(Form form, size_t width) {
  if (width == 1) return reduction_kernel_for<uint8_t>(form);
  if (width == 2) return reduction_kernel_for<uint16_t>(form);
  if (width == 8) return reduction_kernel_for<uint64_t>(form);
  return width == 4 ? reduction_kernel_for<uint32_t>(form) : nullptr;
}

}  // namespace heddle::host
