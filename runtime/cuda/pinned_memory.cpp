#include "runtime/cuda/pinned_memory.hpp"

#include <sys/mman.h>

#include <new>

#include "runtime/cuda/driver.hpp"

namespace heddle::runtime {

void release_pinned(const AddressRange& range) {
  HEDDLE_CU_UNDO(MemHostUnregister, as_pointer(range.start));
  ::munmap(as_pointer(range.start), range.bytes);
}

PinnedMemory pin_memory(uint64_t bytes) {
  // Shared, so that a fork cannot leave the GPU with a page that this process has since copied.
  void* const pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  const CUresult result =
      driver().MemHostRegister(pages, bytes, CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_PORTABLE);
  if (result != CUDA_SUCCESS) ::munmap(pages, bytes);
  check(result, "cuMemHostRegister");
  return PinnedMemory({as_address(pages), bytes});
}

}  // namespace heddle::runtime
