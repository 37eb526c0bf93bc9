#include <heddle/device.cuh>
#include <heddle/fused.cuh>

#include "tests/fused/kernels.hpp"
#include "tests/support/data.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

__global__ void __launch_bounds__(256) norm(int team, NormRows<__nv_bfloat16> rows) {
  __shared__ __align__(16) __nv_bfloat16 sums[kLongestRowInKernel];
  Channel channel(Block{}, Team(team).on_channel(static_cast<int>(blockIdx.x)), Routes<route::mapped>{});
  for (auto token = static_cast<int>(blockIdx.x); token < rows.tokens; token += static_cast<int>(gridDim.x))
    all_reduce_norm(channel, rows, token, sums);
}

__global__ void __launch_bounds__(256) exchange(ExpertView view, Layer layer, int times) {
  Experts experts(Grid{}, view);
  for (int time = 0; time < times; ++time) {
    experts.dispatch(layer.tokens, layer.input);
    detail::meet_blocks(Grid{}, Team(view.team));
    experts.combine(layer.out, layer.results, layer.weights);
    detail::meet_blocks(Grid{}, Team(view.team));
  }
}

__global__ void __launch_bounds__(256) reduce_values(int team, int rounds, GridResults* results) {
  const uint32_t first = blockIdx.x * blockDim.x;
  GridChannel channel(Grid{}, Team(team));
  for (int round = 0; round < rounds; ++round) {
    if (noise(my_pe(), blockIdx.x, round) % 4 == 0) delay(50);
    const uint64_t mine = noise(my_pe(), first + threadIdx.x, round);
    GridResults& result = results[round * gridDim.x * blockDim.x + first + threadIdx.x];
    result.sum_of_threads = channel.all_reduce(mine);
    result.max_of_blocks = channel.all_reduce_blocks(noise(my_pe(), first, round), Max{});
    result.sum_of_floats = channel.all_reduce(static_cast<float>(mine % 256) / 7);
  }
}

}  // namespace

void norm_in_kernel(const Shape& shape, int team, const NormRows<__nv_bfloat16>& rows) {
  run(shape, norm, team, rows);
}

void exchange_in_kernel(const Shape& shape, const ExpertView& view, const Layer& layer, int times) {
  run(shape, exchange, view, layer, times);
}

void reduce_in_grid(const Shape& shape, int team, int rounds, GridResults* results) {
  run(shape, reduce_values, team, rounds, results);
}

}  // namespace heddle::test
