// The device code of every part, however it is compiled and loaded.
#pragma once

#include <nvshmem.h>

#include "part.hpp"

static __device__ void find(Findings* findings) {
  const int me = nvshmem_my_pe();
  if (threadIdx.x == 0) nvshmem_int_p(&findings->inbox, me, (me + 1) % nvshmem_n_pes());
  nvshmemx_barrier_all_block();
  if (threadIdx.x == 0) {
    findings->my_pe = me;
    findings->from_previous = findings->inbox;
  }
}
