// nvshmemx_collective_launch. Valid C++11, like the rest of the host API.
//
// It is inline because only the caller's copy of the CUDA runtime knows the kernel.
#pragma once

#include <heddle/nvshmem/library.h>

namespace heddle {
namespace detail {

/// How many blocks of `kernel` the current device holds at once.
static inline cudaError_t resident_blocks(const void* kernel, dim3 block, size_t shared_bytes, int* blocks) {
  const int threads = static_cast<int>(block.x * block.y * block.z);
  int device = 0;
  int processors = 0;
  int per_processor = 0;
  cudaError_t error = cudaGetDevice(&device);
  if (error == cudaSuccess)
    error = cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
  if (error == cudaSuccess) {
    error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, kernel, threads, shared_bytes);
  }
  *blocks = processors * per_processor;
  return error;
}

}  // namespace detail
}  // namespace heddle

/// The largest grid that nvshmemx_collective_launch takes for this kernel and block.
static inline int nvshmemx_collective_launch_query_gridsize(const void* kernel, dim3 block, void** /*args*/,
                                                            size_t shared_bytes, int* gridsize) {
  const char* const call = "nvshmemx_collective_launch_query_gridsize";
  const int status = heddle_prepare_launch(call);
  if (status != 0) return status;
  const cudaError_t error = gridsize == nullptr
                                ? cudaErrorInvalidValue
                                : heddle::detail::resident_blocks(kernel, block, shared_bytes, gridsize);
  return error == cudaSuccess ? 0 : heddle_refuse_launch(call, error, 0, 0);
}

/// Launches `kernel` with all its blocks resident at once. A grid of zeros asks for the largest that fits.
static inline int nvshmemx_collective_launch(const void* kernel, dim3 grid, dim3 block, void** args,
                                             size_t shared_bytes, cudaStream_t stream) {
  const char* const call = "nvshmemx_collective_launch";
  const int status = heddle_prepare_launch(call);
  if (status != 0) return status;
  int resident = 0;
  cudaError_t error = heddle::detail::resident_blocks(kernel, block, shared_bytes, &resident);
  if (grid.x == 0 && grid.y == 0 && grid.z == 0)
    grid = dim3(resident > 0 ? static_cast<unsigned>(resident) : 1U);
  const unsigned long long blocks = 1ULL * grid.x * grid.y * grid.z;
  if (error == cudaSuccess) {
    error = blocks > static_cast<unsigned long long>(resident)
                ? cudaErrorCooperativeLaunchTooLarge
                : cudaLaunchCooperativeKernel(kernel, grid, block, args, shared_bytes, stream);
  }
  return error == cudaSuccess ? 0 : heddle_refuse_launch(call, error, blocks, resident);
}
