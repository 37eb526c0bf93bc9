// A stream that has only some of the GPU's multiprocessors.
#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>

#include "tests/support/job.hpp"

namespace heddle::test {

class GreenStream {
 public:
  explicit GreenStream(unsigned least_multiprocessors) {
    int gpu = 0;
    check(cudaGetDevice(&gpu), "cudaGetDevice");
    CUdevResource all{};
    unsigned parts = 1;
    CUdevResourceDesc description = nullptr;
#define HEDDLE_CALL_DRIVER(name, ...) call<decltype(name)>(#name, __VA_ARGS__)
    HEDDLE_CALL_DRIVER(cuDeviceGetDevResource, gpu, &all, CU_DEV_RESOURCE_TYPE_SM);
    HEDDLE_CALL_DRIVER(cuDevSmResourceSplitByCount, &part_, &parts, &all, nullptr, 0, least_multiprocessors);
    HEDDLE_CALL_DRIVER(cuDevResourceGenerateDesc, &description, &part_, 1);
    HEDDLE_CALL_DRIVER(cuGreenCtxCreate, &context_, description, gpu, CU_GREEN_CTX_DEFAULT_STREAM);
    HEDDLE_CALL_DRIVER(cuGreenCtxStreamCreate, &stream_, context_, CU_STREAM_NON_BLOCKING, 0);
#undef HEDDLE_CALL_DRIVER
  }
  ~GreenStream() {
    cudaStreamDestroy(stream_);
    destroy_(context_);
  }
  GreenStream(const GreenStream&) = delete;
  GreenStream& operator=(const GreenStream&) = delete;

  [[nodiscard]] cudaStream_t get() const { return stream_; }
  [[nodiscard]] unsigned multiprocessors() const { return part_.sm.smCount; }

 private:
  /// The tests do not link the driver, so that they start without one.
  template <class Function>
  static Function* find(const char* name) {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault), name);
    if (function == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
    return reinterpret_cast<Function*>(function);
  }
  template <class Function, class... Arguments>
  static void call(const char* name, Arguments... arguments) {
    if (find<Function>(name)(arguments...) != CUDA_SUCCESS)
      throw std::runtime_error(std::string(name) + " failed");
  }

  decltype(cuGreenCtxDestroy)* destroy_ = find<decltype(cuGreenCtxDestroy)>("cuGreenCtxDestroy");
  CUdevResource part_{};
  CUgreenCtx context_ = nullptr;
  CUstream stream_ = nullptr;
};

}  // namespace heddle::test
