#include "tests/support/pe.hpp"

#include <nvshmem_host.h>

#include <cstdio>
#include <cstdlib>

#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {

bool join_job() {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::puts("Skipped: no GPU.");
    return false;
  }
  // A hang becomes a report of who waits for whom, and no kernel is left to be killed.
  setenv("HEDDLE_TIMEOUT", emulated() ? "100" : "20", 0);
  nvshmem_init();
  check(cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % gpus), "cudaSetDevice");
  nvshmem_barrier_all();
  return true;
}

bool puts_reach_every_pe() {
  const GuardedBytes probe(Memory::symmetric, 1);
  const int neighbour = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
  return nvshmem_ptr(probe.data(), neighbour) != nullptr || !variable("HEDDLE_DOMAINS").empty();
}

}  // namespace heddle::test
