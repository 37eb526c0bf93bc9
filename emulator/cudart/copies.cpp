// The copy and fill calls, each as synchronous as CUDA documents it to be.
#include <dlfcn.h>

#include <cstring>

#include "emulator/cudart/allocations.hpp"
#include "emulator/cudart/capture.hpp"
#include "emulator/machine.hpp"

using namespace heddle::emulator;

namespace {

enum class Form : uint8_t { plain, async };

struct Extent {
  size_t width;
  size_t height;
};

/// Returns whether the rows are in memory that CUDA does not know.
bool check_rows(const void* first, size_t pitch, Extent extent) {
  require(first != nullptr);
  require(extent.width <= pitch, cudaErrorInvalidPitchValue);
  const Allocation allocation = allocation_at(first);
  require(extent.width <= allocation.bytes && extent.height - 1 <= (allocation.bytes - extent.width) / pitch);
  return allocation.type == cudaMemoryTypeUnregistered;
}

void copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, Extent extent) {
  for (size_t row = 0; row < extent.height; ++row) {
    std::memmove(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch,
                 extent.width);
  }
}

/// The plain calls that CUDA leaves asynchronous run at once in an idle stream. That saves waking a thread,
/// which takes far longer than a GPU would. CU_CTX_SYNC_MEMOPS, which init sets, makes them always wait.
void issue(Lock& lock, Stream& stream, Form form, bool wait, Work work) {
  if (form == Form::plain) wait = wait || machine::synchronizes_memory_calls() || backlog(stream).empty();
  if (wait && !stream.captured.capture) {
    run_in_order(lock, stream, work);
  } else {
    submit(stream, std::move(work));
  }
}

cudaError_t copy(void* to, size_t to_pitch, const void* from, size_t from_pitch, Extent extent,
                 cudaMemcpyKind kind, Form form, cudaStream_t handle) {
  return api([&] {
    require(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    if (extent.width == 0 || extent.height == 0) return;
    const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    const bool to_pageable = check_rows(to, to_pitch, extent) && !to_device;
    const bool from_pageable = check_rows(from, from_pitch, extent) && !from_device;
    const bool wait = to_pageable || (form == Form::plain && kind != cudaMemcpyDeviceToDevice);

    Lock lock = lock_streams();
    Stream& stream = usable_stream(handle);
    if (from_pageable && !wait && !stream.captured.capture) {
      // The caller may reuse pageable memory as soon as the call returns.
      std::vector<char> staged(extent.width * extent.height);
      copy_rows(staged.data(), extent.width, from, from_pitch, extent);
      submit(stream, [=, staged = std::move(staged)] {
        copy_rows(to, to_pitch, staged.data(), extent.width, extent);
      });
    } else {
      issue(lock, stream, form, wait, [=] { copy_rows(to, to_pitch, from, from_pitch, extent); });
    }
  });
}

cudaError_t fill(void* to, size_t pitch, int value, Extent extent, Form form, cudaStream_t handle) {
  return api([&] {
    if (extent.width == 0 || extent.height == 0) return;
    check_rows(to, pitch, extent);
    const bool wait = form == Form::plain && allocation_at(to).type == cudaMemoryTypeHost;
    Lock lock = lock_streams();
    issue(lock, usable_stream(handle), form, wait, [=] {
      for (size_t row = 0; row < extent.height; ++row)
        machine::fill(static_cast<char*>(to) + row * pitch, value, extent.width);
    });
  });
}

/// Device variables are ordinary globals, so a symbol is any address inside a loaded object.
template <class Use>
cudaError_t with_symbol(const void* symbol, size_t offset, Use use) {
  if (symbol == nullptr) return remember(cudaErrorInvalidValue);
  Dl_info object{};
  if (dladdr(symbol, &object) == 0) return remember(cudaErrorInvalidSymbol);
  return use(static_cast<char*>(const_cast<void*>(symbol)) + offset);
}

}  // namespace

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return copy(to, to_pitch, from, from_pitch, {width, height}, kind, Form::plain, nullptr);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy(to, to_pitch, from, from_pitch, {width, height}, kind, Form::async, stream);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpyPeer(void* to, int /*to_device*/, const void* from, int /*from_device*/, size_t bytes) {
  return cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                                size_t bytes, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return fill(to, pitch, value, {width, height}, Form::plain, nullptr);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill(to, pitch, value, {width, height}, Form::async, stream);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) { return cudaMemset2D(to, bytes, value, bytes, 1); }

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return with_symbol(symbol, offset, [&](void* to) { return cudaMemcpy(to, from, bytes, kind); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return with_symbol(symbol, offset,
                     [&](void* to) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return with_symbol(symbol, offset, [&](void* from) { return cudaMemcpy(to, from, bytes, kind); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return with_symbol(symbol, offset,
                     [&](void* from) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return with_symbol(symbol, 0, [&](void* found) { return api([&] { out(address) = found; }); });
}
