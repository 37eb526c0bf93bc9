// The fabric API: every PE's tile travels round a ring by counted puts, and each PE sums what passes.
// It runs on logical endpoints where the job has them, and else on the bulk engine (sm_90).
//   heddle-cc fabric_ring.cu -o fabric_ring && heddle-run -n 4 ./fabric_ring
#include <heddle/fabric.cuh>

#include "example.cuh"

constexpr int kTile = 256;

struct Ring {
  int* inboxes;  ///< one tile for each hop
  uint64_t* arrived;
  int* sums;
};

__global__ void pass_round(Ring ring) {
  using namespace heddle;
  __shared__ fabric::Workspace workspace;
  __shared__ __align__(16) int tile[kTile];
  const int i = static_cast<int>(threadIdx.x);
  const int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();

  fabric::Session session(Block{}, workspace);
  int sum = tile[i] = 1000 * nvshmem_my_pe() + i;
  for (int hop = 0; hop < nvshmem_n_pes() - 1; ++hop) {
    int* inbox = ring.inboxes + hop * kTile;
    session.put(Block{}, fabric::on(next, inbox), tile, kTile, fabric::Counter{ring.arrived});
    // Frees the tile, and keeps the next hop's bytes from being counted before these.
    if (session.flush().failed) nvshmem_global_exit(EXIT_FAILURE);
    fabric::wait_counter(Block{}, ring.arrived, (hop + 1) * sizeof tile);
    sum += tile[i] = inbox[i];
  }
  ring.sums[i] = sum;
}

int main() {
  using namespace example;
  start();
  const int pes = nvshmem_n_pes();
  const Ring ring{allocate<int>(pes * kTile),
                  static_cast<uint64_t*>(nvshmem_align(heddle::fabric::kCounterAlignment, sizeof(uint64_t))),
                  allocate<int>(kTile)};
  check(cudaMemset(ring.arrived, 0, sizeof(uint64_t)));
  check(cudaDeviceSynchronize());
  nvshmem_barrier_all();
  run(pass_round, 1, kTile, ring);

  const std::vector<int> sums = download(ring.sums, kTile);
  bool correct = true;
  for (int i = 0; i < kTile; ++i) correct &= sums[i] == 1000 * pes * (pes - 1) / 2 + pes * i;
  return finish("fabric_ring", correct);
}
