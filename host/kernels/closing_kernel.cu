#include "host/kernels/closing_kernel.hpp"

#include <heddle/instructions/thread.cuh>

#include "host/kernels/check_cuda.hpp"

namespace heddle::host {
namespace {

__global__ void close_context() {
  instr::end_kernel("Heddle ended this kernel and all others, since the job is ending");
}

}  // namespace

void launch_closing_kernel(cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = 1;
  config.blockDim = 1;
  config.stream = stream;
  (void)cudaLaunchKernelEx(&config, close_context);
}

void load_closing_kernel() { load_kernel(close_context); }

}  // namespace heddle::host
