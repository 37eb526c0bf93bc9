#include <heddle/nvshmem.h>

#include "tests/api/calls.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

__host__ __device__ void answer(int team, void* symmetric, int pe, Answers* a) {
  a->my_pe = nvshmem_my_pe();
  a->n_pes = nvshmem_n_pes();
  a->team_rank = nvshmem_team_my_pe(team);
  a->team_size = nvshmem_team_n_pes(team);
  a->in_world = nvshmem_team_translate_pe(team, 0, NVSHMEM_TEAM_WORLD);
  a->in_team = nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, a->n_pes - 1, team);
  a->peer = nvshmem_ptr(symmetric, pe);
  a->outside = nvshmem_ptr(a, pe);
  a->multicast = nvshmemx_mc_ptr(team, symmetric);
  nvshmem_info_get_version(&a->version[0], &a->version[1]);
  nvshmemx_vendor_get_version_info(&a->version[2], &a->version[3], &a->version[4]);
  nvshmem_info_get_name(a->name);
}

__global__ void answer_in_kernel(int team, void* symmetric, int pe, Answers* a) {
  answer(team, symmetric, pe, a);
}

__global__ void odd_collectives(OddCollectives b) {
  const int n = nvshmem_n_pes();
  auto* const pairs = reinterpret_cast<double2*>(b.located);
  nvshmemx_double2_maxloc_reduce_block(NVSHMEM_TEAM_WORLD, pairs + 1, pairs, 1);
  if (threadIdx.x == 0) nvshmem_int_alltoalls(NVSHMEM_TEAM_WORLD, b.spread + 2 * n, b.spread, 3, 2, 1);
  nvshmemx_barrier_warpgroup(NVSHMEM_TEAM_WORLD);
  nvshmemx_broadcastmem_block(NVSHMEM_TEAM_WORLD, b.characters + 1, b.characters, 1, n - 1);
  nvshmemx_fcollectmem_block(NVSHMEM_TEAM_WORLD, b.characters + 2, b.characters, 1);
}

__global__ void reduce_complex(bool multiplies, void* dst, const void* src, size_t count) {
  if (multiplies) nvshmemx_complexd_prod_reduce_warp(NVSHMEM_TEAM_WORLD, dst, src, count);
  if (!multiplies) nvshmemx_complexf_sum_reduce_warp(NVSHMEM_TEAM_WORLD, dst, src, count);
}

}  // namespace

Answers ask(Scope scope, int team, void* symmetric, int pe) {
  Answers answers{};
  if (scope == Scope::host) {
    answer(team, symmetric, pe, &answers);
    return answers;
  }
  const Buffer<Answers> out(Memory::local, 1);
  run({}, answer_in_kernel, team, symmetric, pe, out.data());
  return out.read()[0];
}

void run_odd_collectives(const OddCollectives& buffers) { run({.threads = 128}, odd_collectives, buffers); }

void reduce_complex_in_kernel(bool multiplies, void* dst, const void* src, size_t count) {
  run({.threads = 32}, reduce_complex, multiplies, dst, src, count);
}

}  // namespace heddle::test
