// Finalizes from a handler that was registered before CUDA's, and so runs after CUDA has shut down.
// Frameworks that keep the job in a singleton do this. It passes if the job ends with status 0.
#include <nvshmem_host.h>
#include <unistd.h>

#include "tests/support/job.hpp"

namespace {

void finalize_late() {
  nvshmem_finalize();
  if (nvshmemx_init_status() != NVSHMEM_STATUS_NOT_INITIALIZED) _exit(EXIT_FAILURE);
}

}  // namespace

int main() {
  atexit(finalize_late);
  nvshmem_init();
  int gpus = 0;
  heddle::test::check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  heddle::test::check(cudaSetDevice(nvshmem_my_pe() % gpus), "cudaSetDevice");
  const void* block = nvshmem_malloc(1);
  nvshmem_barrier_all();
  return block != nullptr ? EXIT_SUCCESS : EXIT_FAILURE;
}
