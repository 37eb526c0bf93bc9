#include "tests/machine/kernel.hpp"

namespace heddle::test {
namespace {

__global__ void call(const Body* body) {
  __shared__ __align__(16) char shared[kSharedBytes];
  (*body)({static_cast<int>(threadIdx.x), shared});
}

}  // namespace

cudaError_t run_block(int device, int threads, const Body& body) {
  cudaSetDevice(device);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(1);
  config.blockDim = dim3(static_cast<unsigned>(threads));
  const cudaError_t launched = cudaLaunchKernelEx(&config, call, &body);
  return launched != cudaSuccess ? launched : cudaDeviceSynchronize();
}

void sync_block() { __syncthreads(); }

}  // namespace heddle::test
