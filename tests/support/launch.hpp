// Kernel launches and streams whose errors fail the test.
#pragma once

#include <cuda_runtime.h>

#include "tests/support/job.hpp"

namespace heddle::test {

struct Shape {
  dim3 blocks = 1;
  dim3 threads = 1;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

/// Enqueues `kernel` and returns at once.
template <class... Parameters, class... Arguments>
void launch(const Shape& shape, void (*kernel)(Parameters...), Arguments... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = shape.blocks;
  config.blockDim = shape.threads;
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = shape.stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "cudaLaunchKernelEx");
}

/// Launches `kernel` and waits for it.
template <class... Parameters, class... Arguments>
void run(const Shape& shape, void (*kernel)(Parameters...), Arguments... arguments) {
  launch(shape, kernel, arguments...);
  check(cudaStreamSynchronize(shape.stream), "kernel");
}

/// A stream that does not synchronise with the default one.
class Stream {
 public:
  Stream() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreate"); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }

  [[nodiscard]] cudaStream_t get() const { return stream_; }
  void wait() const { check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

 private:
  cudaStream_t stream_ = nullptr;
};

}  // namespace heddle::test
