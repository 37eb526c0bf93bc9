// The kernel with which a job that is being ended closes its context. A failed assert ends all kernels of the
// context and makes every later launch fail, and unlike a trap it spares the other clients of MPS.
#include <heddle/instructions/thread.cuh>

#include "host/api/boundary.hpp"
#include "runtime/diagnosis/watcher.hpp"

namespace heddle::host {
namespace {

__global__ void close_context() {
  instr::end_kernel("Heddle ended this kernel and all others, since the job is ending");
}

void launch(cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = 1;
  config.blockDim = 1;
  config.stream = stream;
  (void)cudaLaunchKernelEx(&config, close_context);
}

// Loaded at init, since a later load would wait for the kernels that it is to end.
const runtime::SessionHook preload_hook([](runtime::Session& /*session*/) {
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, close_context), "loading a kernel");
  runtime::diagnosis::set_closing_kernel(launch);
});

}  // namespace
}  // namespace heddle::host
