#include "runtime/network/copy_engine.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/log.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::runtime::network {

namespace {

/// From this size on, a plain copy goes to the copy engine anyway.
constexpr size_t kLongCopy = 64 << 10;
/// So many written values land sooner than a copy: on an H200 each takes 0.8 us, and the copy 6.
constexpr size_t kFewWords = 6;
/// Of cuStreamBatchMemOp.
constexpr size_t kLongestBatch = 255;

void copy_as_two_rows(CUdeviceptr device, const char* host, size_t bytes, CUstream stream) {
  CUDA_MEMCPY2D rows{};
  rows.srcMemoryType = CU_MEMORYTYPE_HOST;
  rows.srcHost = host;
  rows.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  rows.dstDevice = device;
  rows.srcPitch = rows.dstPitch = rows.WidthInBytes = bytes / 2;
  rows.Height = 2;
  HEDDLE_CU(Memcpy2DAsync, &rows, stream);
}

}  // namespace

void destroy_context(const CUcontext& context) { HEDDLE_CU_UNDO(CtxDestroy, context); }

CopyEngine::CopyEngine() {
  CUdevice device{};
  HEDDLE_CU(CtxGetDevice, &device);
  const CUresult made = driver().CtxCreate(&context_, CU_CTX_SCHED_YIELD, device);
  if (made == CUDA_ERROR_DEVICE_UNAVAILABLE) {
    log::warning(
        "the GPU is in exclusive-process mode and refuses the network proxy a context of its own. So "
        "calls that wait for the GPU, such as cudaFree, hold up the network while they wait.");
    HEDDLE_CU(CtxGetCurrent, &context_);
    HEDDLE_CU(StreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    return;
  }
  if (made != CUDA_SUCCESS) {
    throw Error(made == CUDA_ERROR_OUT_OF_MEMORY ? Status::out_of_memory : Status::internal,
                "cuCtxCreate failed for the network proxy: " + describe(made) +
                    ". Leave room for a second CUDA context per PE, in GPU memory and among MPS's clients.");
  }
  own_context_ = decltype(own_context_)(context_);
  const CUresult result = driver().StreamCreate(&stream_, CU_STREAM_NON_BLOCKING);
  CUcontext popped = nullptr;
  HEDDLE_CU(CtxPopCurrent, &popped);
  check(result, "cuStreamCreate");
}

CopyEngine::~CopyEngine() { HEDDLE_CU_UNDO(StreamDestroy, stream_); }

void CopyEngine::adopt() const {
  HEDDLE_CU(CtxSetCurrent, context_);
  // Otherwise the program's capture of a graph would forbid this thread's calls.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  HEDDLE_CU(ThreadExchangeStreamCaptureMode, &mode);
}

// The driver gives a short, plain copy to the compute engine. Without MPS that means waiting for a time slice
// while the program's kernel runs: 2.4 ms on an H200, against 10 us for a copy of two rows or a written
// value.
void CopyEngine::to_device(char* device, const char* host, size_t bytes) {
  while (bytes != 0) {
    const CUdeviceptr address = as_address(device);
    size_t done = bytes;
    const bool is_few_words = bytes < 16 || (bytes <= kFewWords * 8 && address % 8 == 0);
    if (is_few_words && bytes >= 4 && address % 4 == 0) {
      done = bytes >= 8 && address % 8 == 0 ? 8 : 4;
      write_word(address, host, done);
    } else if (!is_few_words && bytes < kLongCopy) {
      done = bytes / 16 * 16;  // the rows part no word
      submit_words();
      copy_as_two_rows(address, host, done, stream_);
    } else {
      submit_words();
      HEDDLE_CU(MemcpyAsync, address, as_address(host), bytes, stream_);
    }
    device += done;
    host += done;
    bytes -= done;
  }
}

void CopyEngine::to_host(char* host, const char* device, size_t bytes) {
  submit_words();
  HEDDLE_CU(MemcpyAsync, as_address(host), as_address(device), bytes, stream_);
}

void CopyEngine::write_word(CUdeviceptr address, const void* word, size_t bytes) {
  if (words_.size() == kLongestBatch) submit_words();
  auto& write = words_.emplace_back().writeValue;
  write.operation = bytes == 8 ? CU_STREAM_MEM_OP_WRITE_VALUE_64 : CU_STREAM_MEM_OP_WRITE_VALUE_32;
  write.address = address;
  write.flags = CU_STREAM_WRITE_VALUE_DEFAULT;  // a fence comes before it
  std::memcpy(&write.value64, word, bytes);
}

void CopyEngine::submit_words() {
  if (words_.empty()) return;
  HEDDLE_CU(StreamBatchMemOp, stream_, static_cast<unsigned>(words_.size()), words_.data(), 0);
  words_.clear();
}

bool CopyEngine::try_finish() {
  submit_words();
  const CUresult result = driver().StreamQuery(stream_);
  if (result != CUDA_ERROR_NOT_READY) check(result, "cuStreamQuery");
  return result == CUDA_SUCCESS;
}

void CopyEngine::finish() {
  submit_words();
  HEDDLE_CU(StreamSynchronize, stream_);
}

}  // namespace heddle::runtime::network
