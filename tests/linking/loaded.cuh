// What NVRTC compiles. Only `kernel` runs; the other shows that each family of calls compiles.
#pragma once

#include "find.cuh"

extern "C" __global__ void kernel(Findings* findings) { find(findings); }

#ifdef EVERY_FAMILY
extern "C" __global__ void families(float* a, float* b, uint64_t* signal, int* counts) {
  nvshmemx_float_broadcast_block(NVSHMEM_TEAM_WORLD, a, b, 4, 0);
  nvshmemx_float_alltoall_block(NVSHMEM_TEAM_WORLD, a, b, 4);
  nvshmemx_float_sum_reduce_block(NVSHMEM_TEAM_WORLD, a, b, 4);
  nvshmem_float_alltoalls(NVSHMEM_TEAM_WORLD, a, b, 2, 3, 4);
  heddle::alltoallv(heddle::Block{}, NVSHMEM_TEAM_WORLD, a, 4, b, heddle::Splits<int>{counts});
  nvshmemx_float_iget_warp(a, b, 2, 3, 4, 0);
  nvshmemx_float_put_signal_warp(a, b, 4, signal, nvshmem_uint64_atomic_fetch_inc(signal, 0),
                                 NVSHMEM_SIGNAL_ADD, 0);
  nvshmem_uint64_wait_until_any(signal, 1, nullptr, NVSHMEM_CMP_GE, 1);
  nvshmemx_float_atomic_add(a, 1, 0);
  heddle::put_tile(heddle::Block{}, heddle::Tile(a, 2, 2, 4), heddle::Tile(b, 2, 2, 2), 0);
  heddle::reduce_tile(heddle::Block{}, NVSHMEM_TEAM_WORLD, heddle::Tile(a, 2, 2, 4),
                      heddle::Tile(b, 2, 2, 2));
  nvshmem_quiet();
}
#endif
