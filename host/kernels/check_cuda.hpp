#pragma once

namespace heddle::host {

/// Throws unless `error`, a cudaError_t, is success. `what` names the CUDA call.
void check_cuda(int error, const char* what);

}  // namespace heddle::host
