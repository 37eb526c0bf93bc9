// The boundary of the CUDA runtime API: inside it a refusal is thrown, at it it becomes a status.
#pragma once

#include <cuda_runtime_api.h>

#include <type_traits>

#include "emulator/kernels/process.hpp"

namespace heddle::emulator {

struct Refusal {
  cudaError_t error;
};

inline void require(bool condition, cudaError_t error = cudaErrorInvalidValue) {
  if (!condition) throw Refusal{error};
}

inline void require_no_sticky_error() {
  require(sticky_error() == 0, static_cast<cudaError_t>(sticky_error()));
}

/// Keeps `error` for cudaGetLastError, and returns it.
cudaError_t remember(cudaError_t error);
void require_host_code();

/// For the calls that go on working after a kernel has failed. `body` returns nothing or a status.
template <class Body>
cudaError_t api_without_context(Body body) {
  require_host_code();
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return cudaSuccess;
    } else {
      return body();
    }
  } catch (const Refusal& refusal) {
    return remember(refusal.error);
  }
}

template <class Body>
cudaError_t api(Body body) {
  return api_without_context([&] {
    require_no_sticky_error();
    return body();
  });
}

/// A call's result parameter.
template <class T>
T& out(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// The calling thread's device. As in CUDA, first use makes device 0 current.
int active_device();
size_t device_memory_bytes(int device);

}  // namespace heddle::emulator
