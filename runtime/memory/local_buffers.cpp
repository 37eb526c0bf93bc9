#include "runtime/memory/local_buffers.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {

void unpin(void* const& address) { HEDDLE_CU_UNDO(MemHostUnregister, address); }

void LocalBuffers::add(void* address, size_t bytes) {
  const CUdeviceptr start = as_address(address);
  if (address == nullptr || start + bytes <= start) {
    throw Error(
        Status::invalid_value,
        fmt::format("{} bytes at {} are no buffer. Pass its address and a positive length.", bytes, address));
  }
  if (auto before = buffers_.lower_bound(start + bytes); before != buffers_.begin()) {
    --before;
    if (before->first + before->second.bytes > start) {
      throw Error(
          Status::invalid_value,
          fmt::format("{} bytes at {} overlap the buffer registered at {:#x}. Unregister that one first.",
                      bytes, address, before->first));
    }
  }
  Buffer buffer{bytes, {}};
  unsigned memory_type = 0;
  if (driver().PointerGetAttribute(&memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, start) != CUDA_SUCCESS) {
    HEDDLE_CU(MemHostRegister, address, bytes, CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_PORTABLE);
    buffer.pinned = decltype(buffer.pinned)(address);
  }
  buffers_.emplace(start, std::move(buffer));
}

void LocalBuffers::remove(void* address) {
  if (buffers_.erase(as_address(address)) != 0) return;
  throw Error(
      Status::invalid_value,
      fmt::format("no buffer is registered at {}. Pass the address given to nvshmemx_buffer_register.",
                  address));
}

}  // namespace heddle::runtime
