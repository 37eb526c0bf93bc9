// An all-reduce of your own from reduce_copy and two barriers. It keeps the value of largest magnitude.
// The PEs must map each other's heaps.
#include <heddle/device.cuh>

#include "example.cuh"

struct LargestMagnitude {
  __device__ float operator()(float a, float b) const { return fabsf(b) > fabsf(a) ? b : a; }
};

// Each PE reduces one slice, straight from every PE's source into every PE's destination.
template <class T, class Op>
__device__ void all_reduce(heddle::Team team, T* dst, const T* src, size_t count, Op op) {
  const heddle::Block block;
  const size_t begin = count * team.rank() / team.size();
  const size_t end = count * (team.rank() + 1) / team.size();

  heddle::barrier(block, team);  // every source is ready, and every destination is free
  heddle::reduce_copy(block, heddle::over(team, src + begin), heddle::over(team, dst + begin), end - begin,
                      op);
  heddle::barrier(block, team);  // every slice has arrived
}

constexpr int kCount = 10007;

__global__ void reduce_in_place(float* data) {
  all_reduce(heddle::Team::world(), data, data, kCount, LargestMagnitude{});
}

int main() {
  using namespace example;
  start();
  const int me = nvshmem_my_pe();
  const int pes = nvshmem_n_pes();
  std::vector<float> input(kCount);
  for (int i = 0; i < kCount; ++i) input[i] = i % pes == me ? -1.0F - static_cast<float>(i) : 0.5F;
  float* data = upload(input);
  run(reduce_in_place, 1, 256, data);

  const std::vector<float> result = download(data, kCount);
  bool correct = true;
  for (int i = 0; i < kCount; ++i) correct &= result[i] == -1.0F - static_cast<float>(i);
  return finish("custom_all_reduce", correct);
}
