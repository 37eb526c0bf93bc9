#include "runtime/network/copy_engine.hpp"

#include "bootstrap/error.hpp"
#include "runtime/driver.hpp"

namespace heddle::runtime::network {

void destroy_context(const CUcontext& context) { HEDDLE_CU_UNDO(CtxDestroy, context); }

CopyEngine::CopyEngine() {
  CUdevice device{};
  CUcontext created = nullptr;
  HEDDLE_CU(CtxGetDevice, &device);
  if (const CUresult result = driver().CtxCreate(&created, CU_CTX_SCHED_YIELD, device);
      result != CUDA_SUCCESS) {
    throw Error(result == CUDA_ERROR_OUT_OF_MEMORY ? Status::out_of_memory : Status::internal,
                "cuCtxCreate failed for the network proxy: " + describe(result) +
                    ". Leave room for a second CUDA context per PE, in GPU memory and among MPS's clients.");
  }
  context_ = decltype(context_)(created);
  const CUresult result = driver().StreamCreate(&stream_, CU_STREAM_NON_BLOCKING);
  HEDDLE_CU(CtxPopCurrent, &created);
  check(result, "cuStreamCreate");
}

CopyEngine::~CopyEngine() { HEDDLE_CU_UNDO(StreamDestroy, stream_); }

void CopyEngine::adopt() const {
  HEDDLE_CU(CtxSetCurrent, *context_);
  // Otherwise the program's capture of a graph would forbid this thread's calls.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  HEDDLE_CU(ThreadExchangeStreamCaptureMode, &mode);
}

void CopyEngine::to_device(char* device, const char* host, size_t bytes) const {
  HEDDLE_CU(MemcpyAsync, as_address(device), as_address(host), bytes, stream_);
}

void CopyEngine::to_host(char* host, const char* device, size_t bytes) const {
  HEDDLE_CU(MemcpyAsync, as_address(host), as_address(device), bytes, stream_);
}

void CopyEngine::finish() const { HEDDLE_CU(StreamSynchronize, stream_); }

}  // namespace heddle::runtime::network
