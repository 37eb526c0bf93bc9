#include "find.cuh"

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

#ifdef CALLS_ELSEWHERE
__device__ void find_elsewhere(Findings* findings);
#endif

__global__ void JOIN(PART, _kernel)(Findings* findings) {
#ifdef CALLS_ELSEWHERE
  find_elsewhere(findings);
#endif
  find(findings);
#ifdef MOVES_DATA  // a barrier has no use for staging
  nvshmemx_int_broadcast_block(NVSHMEM_TEAM_WORLD, &findings->inbox, &findings->my_pe, 1, 0);
#endif
}

// No call of the library comes before the launch: an object loaded after init must be ready by itself.
extern "C" int PART(Findings* findings, int* shared_bytes) {
  cudaLaunchConfig_t config{};
  config.gridDim = 1;
  config.blockDim = 64;
  cudaFuncAttributes attributes{};
  cudaError_t error = cudaLaunchKernelEx(&config, JOIN(PART, _kernel), findings);
  if (error == cudaSuccess) error = cudaStreamSynchronize(nullptr);
  if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, JOIN(PART, _kernel));
  *shared_bytes = static_cast<int>(attributes.sharedSizeBytes);
  return error;
}
