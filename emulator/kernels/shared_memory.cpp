#include "emulator/kernels/shared_memory.hpp"

#include <link.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "emulator/execution.hpp"
#include "emulator/kernels/sanitizer.hpp"
#include "heddle_emulator/launch.hpp"

namespace heddle::emulator {
namespace {

constexpr size_t kAlignment = 1024;
constexpr int kGarbage = 0xCD;

struct Range {
  const void* begin;
  size_t bytes;

  [[nodiscard]] bool holds(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin) < bytes;
  }
};

// It never moves: each `extern __shared__` array is bound to it once per OS thread.
thread_local std::unique_ptr<char, void (*)(void*)> dynamic_buffer{nullptr, std::free};
thread_local size_t dynamic_bytes = 0;
thread_local std::vector<Range> static_ranges;

void poison_unused_part() {
  if (!sanitized()) return;
  __asan_unpoison_memory_region(dynamic_buffer.get(), dynamic_bytes);
  __asan_poison_memory_region(dynamic_buffer.get() + dynamic_bytes,
                              kSharedBytesPerBlockOptIn - dynamic_bytes);
}

int add_thread_local_range(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    if (object->dlpi_phdr[i].p_type != PT_TLS || object->dlpi_tls_data == nullptr) continue;
    static_ranges.push_back({object->dlpi_tls_data, object->dlpi_phdr[i].p_memsz});
  }
  return 0;
}

bool in_static_range(const void* address) {
  for (const Range& range : static_ranges) {
    if (range.holds(address)) return true;
  }
  return false;
}

}  // namespace

void* dynamic_shared_memory() {
  if (!dynamic_buffer) {
    dynamic_buffer.reset(static_cast<char*>(std::aligned_alloc(kAlignment, kSharedBytesPerBlockOptIn)));
    if (!dynamic_buffer) fatal("out of memory for a block's dynamic shared memory.");
    poison_unused_part();
  }
  return dynamic_buffer.get();
}

void prepare_dynamic_shared_memory(size_t bytes) {
  const bool resized = std::exchange(dynamic_bytes, bytes) != bytes;
  if (resized && dynamic_buffer) poison_unused_part();
  if (bytes != 0) std::memset(dynamic_shared_memory(), kGarbage, bytes);
}

bool is_shared(const void* address) {
  if (Range{dynamic_buffer.get(), dynamic_bytes}.holds(address) || in_static_range(address)) return true;
  // A library's storage appears only when this thread first touches it.
  static_ranges.clear();
  dl_iterate_phdr(add_thread_local_range, nullptr);
  return in_static_range(address);
}

}  // namespace heddle::emulator
