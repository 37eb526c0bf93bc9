#include "runtime/cuda/context_scope.hpp"

#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {

ContextScope::ContextScope(CUctx_st* context) {
  CUcontext current = nullptr;
  const CUresult result = driver().CtxGetCurrent(&current);
  if (result == CUDA_ERROR_DEINITIALIZED) return;  // finalize must work even then
  check(result, "cuCtxGetCurrent");
  if (context != nullptr && current != context) {
    HEDDLE_CU(CtxSetCurrent, context);
    displaced_ = current;
  }
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  HEDDLE_CU(ThreadExchangeStreamCaptureMode, &mode);
  capture_mode_ = mode;
}

ContextScope::~ContextScope() {
  auto mode = static_cast<CUstreamCaptureMode>(capture_mode_);
  HEDDLE_CU_UNDO(ThreadExchangeStreamCaptureMode, &mode);
  if (displaced_ != nullptr) HEDDLE_CU_UNDO(CtxSetCurrent, displaced_);
}

}  // namespace heddle::runtime
