#include "host/kernels/check_cuda.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "base/error.hpp"

namespace heddle::host {

void check_cuda(int error, const char* what) {
  if (error == cudaSuccess) return;
  const auto code = static_cast<cudaError_t>(error);
  cudaGetLastError();  // reported here, so not again by the next launch
  throw Error(
      code == cudaErrorMemoryAllocation ? Status::out_of_memory : Status::internal,
      fmt::format("{} failed with {} ({}). Check the call's stream and pointers, and whether an earlier "
                  "kernel failed.",
                  what, cudaGetErrorName(code), cudaGetErrorString(code)));
}

}  // namespace heddle::host
