// nvshmemx_collective_launch. Valid C++11, like the rest of the host API.
//
// It is inline because only the caller's copy of the CUDA runtime knows the kernel.
#pragma once

#include <heddle/nvshmem/library.h>

namespace heddle {
namespace detail {

/// Gives a status, and in `grid` the blocks of `kernel` that are resident on `stream`. `asked` is 0 for the
/// most.
static inline int fit_grid(const char* call, const void* kernel, dim3 block, size_t shared_bytes,
                           cudaStream_t stream, unsigned long long asked, int* grid) {
  const int status = heddle_prepare_launch(call);
  if (status != 0) return status;
  const int threads = static_cast<int>(block.x * block.y * block.z);
  int per_multiprocessor = 0;
  const cudaError_t error = grid == nullptr ? cudaErrorInvalidValue
                                            : cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                                                  &per_multiprocessor, kernel, threads, shared_bytes);
  return error == cudaSuccess ? heddle_fit_grid(call, stream, per_multiprocessor, asked, grid)
                              : heddle_refuse_launch(call, error);
}

}  // namespace detail
}  // namespace heddle

/// The largest grid of this kernel and block that is resident while every PE runs one, in the current
/// context.
static inline int nvshmemx_collective_launch_query_gridsize(const void* kernel, dim3 block, void** /*args*/,
                                                            size_t shared_bytes, int* gridsize) {
  return heddle::detail::fit_grid("nvshmemx_collective_launch_query_gridsize", kernel, block, shared_bytes,
                                  nullptr, 0, gridsize);
}

/// Launches `kernel` with all its blocks resident at once. A grid of zeros asks for the largest that fits.
static inline int nvshmemx_collective_launch(const void* kernel, dim3 grid, dim3 block, void** args,
                                             size_t shared_bytes, cudaStream_t stream) {
  const char* const call = "nvshmemx_collective_launch";
  const bool wants_most = grid.x == 0 && grid.y == 0 && grid.z == 0;
  int blocks = 0;
  const int status = heddle::detail::fit_grid(call, kernel, block, shared_bytes, stream,
                                              1ULL * grid.x * grid.y * grid.z, &blocks);
  if (status != 0) return status;
  if (wants_most) grid = dim3(blocks > 0 ? static_cast<unsigned>(blocks) : 1U);
  const cudaError_t error = cudaLaunchCooperativeKernel(kernel, grid, block, args, shared_bytes, stream);
  return error == cudaSuccess ? 0 : heddle_refuse_launch(call, error);
}
