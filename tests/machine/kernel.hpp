// Runs host code as a kernel, which only the emulator can do.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>

namespace heddle::test {

inline constexpr size_t kSharedBytes = 32 << 10;

struct Lane {
  int thread;
  char* shared;  ///< kSharedBytes, aligned to 16
};

using Body = std::function<void(Lane)>;

/// One block on `device`. Returns when it has ended.
cudaError_t run_block(int device, int threads, const Body& body);
void sync_block();

}  // namespace heddle::test
