#include "runtime/cuda/gpu.hpp"

#include <new>

#include "base/error.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {

void restore_context_flags(const unsigned& flags) { HEDDLE_CU_UNDO(CtxSetFlags, flags); }
void destroy_stream(const CUstream& stream) { HEDDLE_CU_UNDO(StreamDestroy, stream); }
void free_device_memory(const CUdeviceptr& address) { HEDDLE_CU_UNDO(MemFree, address); }

Stream create_urgent_stream() {
  constexpr int kMostUrgent = -1000;  // CUDA clamps it
  CUstream stream = nullptr;
  HEDDLE_CU(StreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, kMostUrgent);
  return Stream(stream);
}

bool has_current_context() {
  try {
    CUcontext context = nullptr;
    HEDDLE_CU(CtxGetCurrent, &context);
    return context != nullptr;
  } catch (const Error&) {
    return false;  // the first call that needs the GPU says what is wrong with it
  }
}

bool driver_has_shut_down() {
  CUcontext context = nullptr;
  return driver().CtxGetCurrent(&context) == CUDA_ERROR_DEINITIALIZED;
}

Gpu::Gpu() {
  HEDDLE_CU(CtxGetCurrent, &context_);
  // After cudaDeviceReset the primary context is still current, and has to be started again.
  if (context_ == nullptr || driver().CtxGetId(context_, &context_id_) == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
    if (context_ == nullptr) HEDDLE_CU(DeviceGet, &device_, 0);
    if (context_ != nullptr) HEDDLE_CU(CtxGetDevice, &device_);
    HEDDLE_CU(DevicePrimaryCtxRetain, &context_, device_);  // never released: the program goes on using it
    HEDDLE_CU(CtxSetCurrent, context_);
  }
  HEDDLE_CU(CtxGetDevice, &device_);
  HEDDLE_CU(CtxGetId, context_, &context_id_);
  capabilities_ = probe_gpu(device_);

  // NVSHMEM programs count on a cudaMemset or cudaMemcpy being complete before the host barrier after it.
  unsigned flags = 0;
  HEDDLE_CU(CtxGetFlags, &flags);
  HEDDLE_CU(CtxSetFlags, flags | CU_CTX_SYNC_MEMOPS);
  program_flags_ = decltype(program_flags_)(flags);

  stream_ = create_urgent_stream();

  reports_ = pin_memory(sizeof(abi::Reports));
  new (&reports()) abi::Reports{};

  CUdeviceptr address{};
  HEDDLE_CU(MemAlloc, &address, sizeof(Tables));
  tables_ = decltype(tables_)(address);
  zero(tables(), sizeof(Tables));
}

void Gpu::require_not_reset() const {
  // A reset keeps the context's handle. The next CUDA call revives it under another id.
  unsigned long long id = 0;
  const CUresult result = driver().CtxGetId(context_, &id);
  const bool is_gone = result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT;
  if (!is_gone && (result != CUDA_SUCCESS || id == context_id_)) return;
  throw Error(Status::internal,
              "this PE's CUDA context has been destroyed, and the job's memory with it. Call cudaDeviceReset "
              "only after nvshmem_finalize.");
}

void Gpu::copy(void* destination, const void* source, size_t bytes) const {
  HEDDLE_CU(MemcpyAsync, as_address(destination), as_address(source), bytes, stream());
  synchronize();
}

void Gpu::zero(void* address, size_t bytes) const {
  HEDDLE_CU(MemsetD8Async, as_address(address), 0, bytes, stream());
}

void Gpu::synchronize() const { HEDDLE_CU(StreamSynchronize, stream()); }

}  // namespace heddle::runtime
