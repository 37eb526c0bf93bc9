// The library's half of nvshmemx_collective_launch; the launch itself is inline in the caller.
#include <fmt/core.h>
#include <heddle/nvshmem/library.h>

#include "base/error.hpp"
#include "host/api/boundary.hpp"

namespace {

std::string launch_failure(cudaError_t error, unsigned long long blocks, int resident_blocks) {
  if (error != cudaErrorCooperativeLaunchTooLarge) {
    return fmt::format(
        "CUDA refused the kernel: {} ({}). Check the kernel, its block size and its shared memory.",
        cudaGetErrorString(error), cudaGetErrorName(error));
  }
  if (resident_blocks == 0) {
    return "not even one block of this kernel fits on the GPU. Use fewer threads or less shared memory.";
  }
  return fmt::format(
      "a grid of {} blocks is too large to be resident: this GPU holds {} blocks of the kernel at once. "
      "Launch fewer; nvshmemx_collective_launch_query_gridsize gives the limit.",
      blocks, resident_blocks);
}

}  // namespace

int heddle_prepare_launch(const char* call) {
  return heddle::host::status_of(call, [] { heddle::runtime::ensure_session(); });
}

int heddle_refuse_launch(const char* call, cudaError_t error, unsigned long long blocks,
                         int resident_blocks) {
  return heddle::host::status_of(call, [&] {
    throw heddle::Error(heddle::Status::collective_launch_failed,
                        launch_failure(error, blocks, resident_blocks));
  });
}
