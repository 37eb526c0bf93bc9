#include "host/kernels/reach.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "host/kernels/check_cuda.hpp"

namespace heddle::host {

bool kernels_reach(const runtime::Session& session, const void* address) {
  if (session.in_heap(address, 1)) return true;
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, address), "cudaPointerGetAttributes");
  return attributes.type != cudaMemoryTypeUnregistered && attributes.devicePointer == address;
}

void check_reachable(const runtime::Session& session, const char* argument, const void* address) {
  if (address == nullptr || kernels_reach(session, address)) return;
  throw Error(
      Status::invalid_value,
      fmt::format("{} ({}) is pageable host memory. Pass device or pinned memory.", argument, address));
}

}  // namespace heddle::host
