// A job with a PE that is late, to look at in a trace. Each step computes and then sums, first inside a
// kernel and then from a graph. The last PE computes three times as long in every fourth step.
//   HEDDLE_TRACE=trace.json heddle-run -n 4 ./straggler
#define HEDDLE_TRACE_KERNELS 1

#include "timing.cuh"

constexpr int kSteps = 8;
constexpr int kCount = 256;

struct Sums {
  const float* mine;
  float* sums;
};

__device__ void compute(int step) {
  constexpr long long kCycles = 10000000;
  const bool is_late = nvshmem_my_pe() == nvshmem_n_pes() - 1 && step % 4 == 2;
  for (const long long start = clock64(); clock64() - start < (is_late ? 3 : 1) * kCycles;) __nanosleep(100);
}

__global__ void all_steps(Sums s) {
  for (int step = 0; step < kSteps; ++step) {
    compute(step);
    nvshmemx_float_sum_reduce_block(NVSHMEM_TEAM_WORLD, s.sums, s.mine, kCount);
  }
}

__global__ void one_step(int step) { compute(step); }

int main() {
  using namespace example;
  start();
  const Sums s{upload(std::vector<float>(kCount, 1)), allocate<float>(kCount)};
  const std::vector<float> expected(kCount, static_cast<float>(nvshmem_n_pes()));
  run(all_steps, 1, 128, s);
  bool correct = download(s.sums, kCount) == expected;

  check(cudaMemset(s.sums, 0, kCount * sizeof(float)));
  int step = 0;
  time_in_graph(kSteps, 1, [&](cudaStream_t stream) {
    enqueue(one_step, 1, 32, stream, step++);
    nvshmemx_float_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, s.sums, s.mine, kCount, stream);
  });
  correct &= download(s.sums, kCount) == expected;
  return finish("straggler", correct);
}
