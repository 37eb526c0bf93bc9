// NVSHMEM's calls on the heap and on registered buffers.
#include <fmt/core.h>
#include <heddle/nvshmem.h>

#include "host/api/boundary.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"

using namespace heddle;
using runtime::Heap;

namespace {

Heap& ensure_heap() { return runtime::ensure_session().resources().heap; }

/// If the heap cannot do what `body` asks, every PE gets NULL and the PE at fault says why.
template <class Body>
void* or_null(const char* call, Body body) {
  return host::or_end_job(call, [&]() -> void* {
    Heap& ready = ensure_heap();
    try {
      return body(ready);
    } catch (const SharedError& error) {
      if (error.speaks()) log::warning(fmt::format("{} returns NULL on all PEs: {}", call, error.what()));
      return nullptr;
    }
  });
}

void* allocate(const char* call, const std::string& arguments, size_t bytes, size_t alignment,
               Heap::Contents contents) {
  return or_null(call, [&](Heap& ready) {
    return bytes == 0 ? nullptr
                      : ready.allocate(fmt::format("{}({})", call, arguments), bytes, alignment, contents);
  });
}

/// Null if there is no heap yet. Ends the process if there is no job.
const runtime::Session* session_if_any(const char* call) {
  if (runtime::job_if_joined() == nullptr) host::or_end_job(call, runtime::job);
  return runtime::session_if_ready();
}

}  // namespace

void* nvshmem_malloc(size_t size) {
  return allocate(__func__, std::to_string(size), size, Heap::kDefaultAlignment, Heap::Contents::any);
}

void* nvshmem_calloc(size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
  return allocate(__func__, fmt::format("{} bytes", bytes), bytes, Heap::kDefaultAlignment,
                  Heap::Contents::zeroes);
}

void* nvshmem_align(size_t alignment, size_t size) {
  return allocate(__func__, fmt::format("{}, {}", alignment, size), size, alignment, Heap::Contents::any);
}

void* nvshmem_realloc(void* ptr, size_t size) {
  if (ptr == nullptr) {
    return allocate(__func__, fmt::format("NULL, {}", size), size, Heap::kDefaultAlignment,
                    Heap::Contents::any);
  }
  return or_null(__func__, [&](Heap& ready) -> void* {
    if (size != 0) return ready.reallocate(ptr, size);
    ready.free(ptr);
    return nullptr;
  });
}

void nvshmem_free(void* ptr) {
  if (ptr != nullptr) host::release(__func__, [&] { ensure_heap().free(ptr); });
}

void* nvshmem_ptr(const void* ptr, int pe) {
  const runtime::Session* session = session_if_any(__func__);
  return session == nullptr ? nullptr : session->peer_pointer(ptr, pe);
}

void* nvshmemx_mc_ptr(nvshmem_team_t team, const void* ptr) {
  const runtime::Session* session = runtime::session_if_ready();
  if (session == nullptr || session->resources().teams.find(team) == nullptr) return nullptr;
  return session->multicast_pointer(team, ptr, 1);
}

int nvshmemx_buffer_register(void* addr, size_t length) {
  return host::status_of(__func__,
                         [&] { runtime::ensure_session().resources().local_buffers.add(addr, length); });
}

int nvshmemx_buffer_unregister(void* addr) {
  return host::status_of(__func__, [&] {
    runtime::ensure_session().synchronize_stream();
    runtime::ensure_session().resources().local_buffers.remove(addr);
  });
}

void nvshmemx_buffer_unregister_all() {
  host::or_end_job(__func__, [&] {
    runtime::ensure_session().synchronize_stream();
    runtime::ensure_session().resources().local_buffers.clear();
  });
}

void* nvshmemx_buffer_register_symmetric(void* buffer, size_t size, int /*flags*/) {
  return or_null(__func__, [&](Heap& ready) { return ready.register_buffer(buffer, size); });
}

void* nvshmemx_buffer_register_symmetric_at_preferred_address(void* buffer, size_t size, void* preferred,
                                                              int /*flags*/) {
  return or_null(__func__, [&](Heap& ready) { return ready.register_buffer(buffer, size, preferred); });
}

int nvshmemx_buffer_unregister_symmetric(void* ptr, size_t size) {
  return host::status_of(__func__, [&] { ensure_heap().unregister_buffer(ptr, size); });
}
