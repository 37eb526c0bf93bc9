#pragma once

#include <cuda_runtime_api.h>

namespace heddle::host {

/// Throws unless `error`, a cudaError_t, is success. `what` names the CUDA call.
void check_cuda(int error, const char* what);

/// Part of init, since a lazy load can wait for running kernels, and those for the call that needs this one.
template <class... Parameters>
cudaFuncAttributes load_kernel(void (*kernel)(Parameters...)) {
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel)), "loading a kernel");
  return attributes;
}

}  // namespace heddle::host
