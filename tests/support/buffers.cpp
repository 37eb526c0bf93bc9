#include "tests/support/buffers.hpp"

#include <nvshmem_host.h>

#include <algorithm>
#include <new>

#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

std::unique_ptr<char, void (*)(char*)> allocate(Memory memory, size_t bytes) {
  if (memory == Memory::symmetric) {
    void* base = nvshmem_malloc(bytes);
    if (base == nullptr) throw std::bad_alloc();
    return {static_cast<char*>(base), [](char* p) { nvshmem_free(p); }};
  }
  void* base = nullptr;
  check(cudaMalloc(&base, bytes), "cudaMalloc");
  return {static_cast<char*>(base), [](char* p) { cudaFree(p); }};
}

bool holds_poison(const char* device, size_t bytes) {
  std::vector<unsigned char> seen(bytes);
  download(seen.data(), device, bytes);
  return std::all_of(seen.begin(), seen.end(), [](unsigned char byte) { return byte == kPoison; });
}

}  // namespace

void upload(void* device, const void* host, size_t bytes) {
  if (bytes == 0) return;
  check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice), "upload");
  // A copy from pageable memory may return before it has landed.
  check(cudaStreamSynchronize(nullptr), "upload");
}

void download(void* host, const void* device, size_t bytes) {
  if (bytes != 0) check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost), "download");
}

GuardedBytes::GuardedBytes(Memory memory, size_t bytes, size_t offset)
    : front_(kGuardBytes + offset), bytes_(bytes), base_(allocate(memory, front_ + bytes + kGuardBytes)) {
  poison();
  if (memory == Memory::symmetric) nvshmem_barrier_all();
}

void GuardedBytes::poison() const {
  check(cudaMemset(base_.get(), kPoison, front_ + bytes_ + kGuardBytes), "cudaMemset");
  check(cudaStreamSynchronize(nullptr), "cudaMemset");
}

bool GuardedBytes::guards_intact() const {
  return holds_poison(base_.get(), front_) && holds_poison(data() + bytes_, kGuardBytes);
}

}  // namespace heddle::test
