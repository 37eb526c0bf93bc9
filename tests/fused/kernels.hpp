// The fused operations as device functions. Each launches a kernel and waits for it.
#pragma once

#include <cuda_bf16.h>

#include <heddle/abi/experts.hpp>
#include <heddle/abi/norm_rows.hpp>

#include "tests/support/launch.hpp"

namespace heddle::test {

inline constexpr int kLongestRowInKernel = 2048;
void norm_in_kernel(const Shape& shape, int team, const NormRows<__nv_bfloat16>& rows);

struct Layer {
  RoutedTokens tokens;
  ExpertInput input;
  const __nv_bfloat16* results;
  const float* weights;
  __nv_bfloat16* out;
};
/// A dispatch and its combine, `times` in one kernel.
void exchange_in_kernel(const Shape& shape, const ExpertView& view, const Layer& layer, int times);

/// In each round a thread passes `noise(pe, its rank in the grid, round)`, and a block that of its first
/// thread.
struct GridResults {
  uint64_t sum_of_threads;
  uint64_t max_of_blocks;
  float sum_of_floats;  ///< of the values' lowest bytes, each over 7
};
/// Writes the results of each round and thread.
void reduce_in_grid(const Shape& shape, int team, int rounds, GridResults* results);

}  // namespace heddle::test
