// Private buffers that the program has registered as the local side of one-sided calls.
#pragma once

#include <map>

#include "runtime/cuda/virtual_memory.hpp"

namespace heddle::runtime {

void unpin(void* const& address);

/// Pageable host memory is pinned, so that kernels can reach it. Any other memory needs nothing.
class LocalBuffers {
 public:
  void add(void* address, size_t bytes);
  void remove(void* address);
  void clear() { buffers_.clear(); }

 private:
  struct Buffer {
    size_t bytes;
    Owned<void*, unpin> pinned;
  };
  std::map<CUdeviceptr, Buffer> buffers_;
};

}  // namespace heddle::runtime
