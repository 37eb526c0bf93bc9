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

// Refuses a `resident` grid that does not fit, and turns a grid of zeros into the largest that does.
static inline int settle_grid(const char* call, const void* kernel, bool resident,
                              cudaLaunchConfig_t& config) {
  const dim3 grid = config.gridDim;
  int blocks = 0;
  const int status = fit_grid(call, kernel, config.blockDim, config.dynamicSmemBytes, config.stream,
                              resident ? 1ULL * grid.x * grid.y * grid.z : 0, &blocks);
  if (grid.x == 0 && grid.y == 0 && grid.z == 0)
    config.gridDim = dim3(blocks > 0 ? static_cast<unsigned>(blocks) : 1U);
  return status;
}

static inline int launch_with_attributes(const char* call, cudaLaunchConfig_t config, const void* kernel,
                                         void** args) {
  const unsigned kMostAttributes = 64;  // CUDA has fewer kinds
  if (config.numAttrs >= kMostAttributes || (config.numAttrs != 0 && config.attrs == nullptr))
    return heddle_refuse_launch(call, cudaErrorInvalidValue);
  cudaLaunchAttribute attributes[kMostAttributes] = {};
  unsigned cooperative = config.numAttrs;
  attributes[cooperative].id = cudaLaunchAttributeCooperative;
  attributes[cooperative].val.cooperative = 1;
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    attributes[i] = config.attrs[i];
    if (attributes[i].id == cudaLaunchAttributeCooperative) cooperative = i;
  }
  config.attrs = attributes;
  if (cooperative == config.numAttrs) ++config.numAttrs;

  const int status = settle_grid(call, kernel, attributes[cooperative].val.cooperative != 0, config);
  if (status != 0) return status;
  const cudaError_t error = cudaLaunchKernelExC(&config, kernel, args);
  return error == cudaSuccess ? 0 : heddle_refuse_launch(call, error);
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

/// Launches `kernel` with all its blocks resident at once, unless its own attributes turn that off. A grid of
/// zeros asks for the largest that fits.
static inline int nvshmemx_collective_launch_attr(const nvshmemx_collective_launch_attr_t* attr,
                                                  const void* kernel, void** args) {
  const char* const call = "nvshmemx_collective_launch_attr";
  return attr == nullptr ? heddle_refuse_launch(call, cudaErrorInvalidValue)
                         : heddle::detail::launch_with_attributes(call, attr->cuda_config, kernel, args);
}

static inline int nvshmemx_collective_launch(const void* kernel, dim3 grid, dim3 block, void** args,
                                             size_t shared_bytes, cudaStream_t stream) {
  const char* const call = "nvshmemx_collective_launch";
  cudaLaunchConfig_t config = {grid, block, shared_bytes, stream, nullptr, 0};
  const int status = heddle::detail::settle_grid(call, kernel, true, config);
  if (status != 0) return status;
  const cudaError_t error =
      cudaLaunchCooperativeKernel(kernel, config.gridDim, block, args, shared_bytes, stream);
  return error == cudaSuccess ? 0 : heddle_refuse_launch(call, error);
}
