// Launching, and memory that the test can read in place.
#pragma once

#include <gtest/gtest.h>

#include <vector>

namespace heddle::test {

struct Shape {
  dim3 grid = 1;
  dim3 block = 1;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  bool cooperative = false;
};

template <class... Parameters, class... Arguments>
cudaError_t launch(const Shape& shape, void (*kernel)(Parameters...), Arguments... arguments) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = shape.cooperative ? 1 : 0;
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes, shape.stream, &attribute, 1};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <class... Parameters, class... Arguments>
cudaError_t run(const Shape& shape, void (*kernel)(Parameters...), Arguments... arguments) {
  const cudaError_t error = launch(shape, kernel, arguments...);
  return error != cudaSuccess ? error : cudaDeviceSynchronize();
}

template <class Function>
__global__ void apply(Function function) {
  function();
}

/// Emulated kernels can reach host memory, so `function` may capture by reference.
template <class Function>
cudaError_t launch_lambda(const Shape& shape, Function function) {
  return launch(shape, apply<Function>, function);
}

template <class Function>
cudaError_t run_lambda(const Shape& shape, Function function) {
  return run(shape, apply<Function>, function);
}

inline int load(const int& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }
inline void store(int& word, int value) { __atomic_store_n(&word, value, __ATOMIC_RELEASE); }

__device__ inline void await(const int& word, int value) {
  while (load(word) != value) __nanosleep(0);
}

#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), cudaSuccess)

}  // namespace heddle::test
