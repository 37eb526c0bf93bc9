// Jacobi relaxation on a plate that is cut into strips, one per PE, in a single kernel: edge rows go to the
// neighbours by put-with-signal, and an all-reduce of the largest change decides when to stop.
#include <algorithm>
#include <cmath>

#include "example.cuh"

constexpr int kColumns = 32;
constexpr int kRows = 4;  // per PE, between a halo row above and one below
constexpr int kCells = (kRows + 2) * kColumns;
constexpr float kTolerance = 0.002F;

struct Strip {
  float* cells;        // two copies: each sweep reads one and writes the other
  uint64_t* arrivals;  // the last sweep whose halo has come from above, and from below
  int* change;         // the largest change of a sweep, as the bits of a non-negative float
  int* sweeps;
};

__host__ __device__ float relaxed(const float* cell) {
  return 0.25F * (cell[-1] + cell[1] + cell[-kColumns] + cell[kColumns]);
}

__host__ __device__ bool on_side(int index) {
  return index % kColumns == 0 || index % kColumns == kColumns - 1;
}

__global__ void solve(Strip s) {
  const int me = nvshmem_my_pe();
  const bool has_above = me > 0;
  const bool has_below = me + 1 < nvshmem_n_pes();
  const int cell = kColumns + threadIdx.x;

  for (int sweep = 1;; ++sweep) {
    const float* old = s.cells + (sweep + 1) % 2 * kCells;
    float* next = s.cells + sweep % 2 * kCells;
    int* change = s.change + sweep % 2;
    if (!on_side(cell)) {
      next[cell] = relaxed(old + cell);
      atomicMax(change, __float_as_int(fabsf(next[cell] - old[cell])));
    }

    if (has_above) {
      nvshmemx_float_put_signal_block(next + (kRows + 1) * kColumns, next + kColumns, kColumns,
                                      s.arrivals + 1, sweep, NVSHMEM_SIGNAL_SET, me - 1);
    }
    if (has_below) {
      nvshmemx_float_put_signal_block(next, next + kRows * kColumns, kColumns, s.arrivals, sweep,
                                      NVSHMEM_SIGNAL_SET, me + 1);
    }
    nvshmemx_int_max_reduce_block(NVSHMEM_TEAM_WORLD, change, change, 1);
    const bool settled = __int_as_float(*change) < kTolerance;

    if (threadIdx.x == 0) {
      if (has_above) nvshmem_signal_wait_until(s.arrivals, NVSHMEM_CMP_GE, sweep);
      if (has_below) nvshmem_signal_wait_until(s.arrivals + 1, NVSHMEM_CMP_GE, sweep);
      s.change[(sweep + 1) % 2] = 0;
      *s.sweeps = sweep;
    }
    __syncthreads();
    if (settled) return;
  }
}

// The whole plate on the CPU. Returns the number of sweeps.
int solve_on_host(std::vector<float>& plate) {
  for (int sweep = 1;; ++sweep) {
    const std::vector<float> old = plate;
    float change = 0;
    for (int cell = kColumns; cell < static_cast<int>(plate.size()) - kColumns; ++cell) {
      if (!on_side(cell)) plate[cell] = relaxed(&old[cell]);
      change = std::max(change, std::fabs(plate[cell] - old[cell]));
    }
    if (change < kTolerance) return sweep;
  }
}

int main() {
  using namespace example;
  start();
  // The top edge is hot; the left edge warms towards the bottom.
  const int rows = nvshmem_n_pes() * kRows + 2;
  std::vector<float> plate(static_cast<size_t>(rows) * kColumns);
  std::fill_n(plate.begin(), kColumns, 1.0F);
  for (int row = 1; row < rows; ++row)
    plate[row * kColumns] = static_cast<float>(row) / static_cast<float>(rows);

  const auto mine = plate.begin() + nvshmem_my_pe() * kRows * kColumns;
  std::vector<float> copies(mine, mine + kCells);
  copies.insert(copies.end(), mine, mine + kCells);
  const Strip strip{upload(copies), allocate<uint64_t>(2), allocate<int>(2), allocate<int>(1)};
  run(solve, 1, kRows * kColumns, strip);

  const int sweeps = solve_on_host(plate);
  const std::vector<float> result = download(strip.cells + sweeps % 2 * kCells, kCells);
  return finish("jacobi",
                download(strip.sweeps, 1)[0] == sweeps && std::equal(result.begin(), result.end(), mine));
}
