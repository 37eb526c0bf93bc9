// Conjugate gradients for the 2-D Poisson problem in one persistent kernel: a halo exchange and two dot
// products an iteration. With `time` it runs longer, and is timed beside dot products by hand.
//   heddle-run -n 4 ./cg [time]
#include <cooperative_groups.h>

#include <cmath>

#include "by_hand/dot.cuh"
#include "timing.cuh"

constexpr int kThreads = 512;
constexpr int kColumns = 256;
constexpr int kCells = 64 * kColumns;  // per PE

struct Problem {
  int iterations;
  double *x, *r, *q;
  double* p;           // symmetric, with a halo row before it and one behind
  uint64_t* arrivals;  // the last halo that has come from above, and from below
  uint64_t* halos;     // sent by earlier kernels
  by_hand::Lines lines;
};

__host__ __device__ double right_side(int cell) { return example::mix(1, cell) % 100 / 100.0; }

__host__ __device__ double stencil(const double* p, int i) {
  return 4 * p[i] - p[i - kColumns] - p[i + kColumns] - (i % kColumns != 0 ? p[i - 1] : 0) -
         ((i + 1) % kColumns != 0 ? p[i + 1] : 0);
}

__device__ void exchange_halos(const Problem& s, uint64_t halo) {
  using namespace heddle;
  const bool has_above = my_pe() > 0;
  const bool has_below = my_pe() + 1 < n_pes();
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0 && has_above)
    put_signal(Block{}, s.p + kCells, s.p, kColumns, Signal::set(s.arrivals + 1, halo), my_pe() - 1);
  if (blockIdx.x == 1 % gridDim.x && has_below)
    put_signal(Block{}, s.p - kColumns, s.p + kCells - kColumns, kColumns, Signal::set(s.arrivals, halo),
               my_pe() + 1);
  if (threadIdx.x == 0 && has_above) wait_until(s.arrivals, Compare::ge, halo);
  if (threadIdx.x == 32 && has_below) wait_until(s.arrivals + 1, Compare::ge, halo);
  __syncthreads();
}

template <class Sums>
__device__ void solve(const Problem& s, Sums& sums) {
  const auto cells = heddle::share_of(heddle::Grid{}, kCells);
  uint64_t halo = *s.halos;
  double mine = 0;
  for (const int i : cells) {
    s.x[i] = 0;
    s.p[i] = s.r[i] = right_side(heddle::my_pe() * kCells + i);
    mine += s.r[i] * s.r[i];
  }
  double rr = sums.all_reduce(mine);
  for (int iteration = 0; iteration < s.iterations; ++iteration) {
    exchange_halos(s, ++halo);
    mine = 0;
    for (const int i : cells) s.q[i] = stencil(s.p, i), mine += s.p[i] * s.q[i];
    const double alpha = rr / sums.all_reduce(mine);
    mine = 0;
    for (const int i : cells) s.x[i] += alpha * s.p[i], s.r[i] -= alpha * s.q[i], mine += s.r[i] * s.r[i];
    const double next = sums.all_reduce(mine);
    for (const int i : cells) s.p[i] = s.r[i] + next / rr * s.p[i];
    rr = next;
  }
  if (heddle::Grid{}.rank() == 0) *s.halos = halo;
}

__global__ void __launch_bounds__(kThreads, 2) solve_with_channel(Problem s) {
  heddle::GridChannel sums(heddle::Grid{}, heddle::Team::world());
  solve(s, sums);
}

__global__ void __launch_bounds__(kThreads, 2) solve_by_hand(Problem s) {
  by_hand::JobSum<kThreads> sums(s.lines);
  solve(s, sums);
}

std::vector<double> solve_on_host(int iterations) {
  const int cells = nvshmem_n_pes() * kCells;
  std::vector<double> x(cells), r(cells), q(cells), padded(cells + 2 * kColumns);
  double* const p = padded.data() + kColumns;
  double rr = 0;
  for (int i = 0; i < cells; ++i) p[i] = r[i] = right_side(i), rr += r[i] * r[i];
  for (int iteration = 0; iteration < iterations; ++iteration) {
    double pq = 0;
    double next = 0;
    for (int i = 0; i < cells; ++i) q[i] = stencil(p, i), pq += p[i] * q[i];
    for (int i = 0; i < cells; ++i) x[i] += rr / pq * p[i], r[i] -= rr / pq * q[i], next += r[i] * r[i];
    for (int i = 0; i < cells; ++i) p[i] = r[i] + next / rr * p[i];
    rr = next;
  }
  return x;
}

int main(int argc, char** argv) {
  using namespace example;
  start();
  const bool timed = wants_times(argc, argv);
  const int blocks = timed ? multiprocessors() : 2;
  Problem problem{timed ? 200 : 4,
                  ordinary<double>(kCells),
                  ordinary<double>(kCells),
                  ordinary<double>(kCells),
                  allocate<double>(kCells + 2 * kColumns) + kColumns,
                  allocate<uint64_t>(2),
                  ordinary<uint64_t>(1),
                  {allocate<uint64_t>(size_t{4} * nvshmem_n_pes() * blocks), ordinary<unsigned>(1)}};
  const std::vector<double> wanted = solve_on_host(problem.iterations);

  bool correct = true;
  std::string times;
  for (const bool by_hand : {false, true}) {
    if (by_hand && !timed) break;
    const float us = time_in_graph(1, timed ? kSamples : 2, [&](cudaStream_t stream) {
      launch(by_hand ? solve_by_hand : solve_with_channel, blocks, kThreads, problem, stream);
    });
    times += labelled(by_hand ? "by_hand" : "GridChannel", us / static_cast<float>(problem.iterations));
    const std::vector<double> x = download(problem.x, kCells);
    for (int i = 0; i < kCells; ++i)
      correct &= std::fabs(x[i] - wanted[nvshmem_my_pe() * kCells + i]) <= 1e-6 * std::fabs(x[i]);
  }
  if (timed && nvshmem_my_pe() == 0) printf("%d PEs, an iteration:%s\n", nvshmem_n_pes(), times.c_str());
  return finish("cg", correct);
}
