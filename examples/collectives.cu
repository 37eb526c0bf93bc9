// The six collectives in one kernel, under their NVSHMEM names.
//   heddle-cc collectives.cu -o collectives && heddle-run -n 4 ./collectives
#include "example.cuh"

struct Buffers {
  int *mine, *announced, *gathered, *exchanged, *sums, *share;
};

__global__ void all_six(Buffers b) {
  const nvshmem_team_t world = NVSHMEM_TEAM_WORLD;
  const int pes = nvshmem_n_pes();
  for (int i = threadIdx.x; i < pes; i += blockDim.x) b.mine[i] = 100 * nvshmem_my_pe() + i;

  nvshmemx_barrier_block(world);
  nvshmemx_int_broadcast_block(world, b.announced, b.mine, 1, pes - 1);
  nvshmemx_int_fcollect_block(world, b.gathered, b.mine, 1);
  nvshmemx_int_alltoall_block(world, b.exchanged, b.mine, 1);
  nvshmemx_int_sum_reduce_block(world, b.sums, b.mine, pes);
  nvshmemx_int_sum_reducescatter_block(world, b.share, b.mine, 1);
}

int main() {
  using namespace example;
  start();
  const int me = nvshmem_my_pe();
  const int pes = nvshmem_n_pes();
  const Buffers b{allocate<int>(pes), allocate<int>(1),   allocate<int>(pes),
                  allocate<int>(pes), allocate<int>(pes), allocate<int>(1)};
  run(all_six, 1, 128, b);

  const auto sum_at = [&](int i) { return 100 * pes * (pes - 1) / 2 + pes * i; };
  bool correct = download(b.announced, 1)[0] == 100 * (pes - 1) && download(b.share, 1)[0] == sum_at(me);
  for (int i = 0; i < pes; ++i) {
    correct &= download(b.gathered, pes)[i] == 100 * i;
    correct &= download(b.exchanged, pes)[i] == 100 * i + me;
    correct &= download(b.sums, pes)[i] == sum_at(i);
  }
  return finish("collectives", correct);
}
