// The residual and RMSNorm of many whole rows by a block of one dimension.
#pragma once

#include <heddle/fused/run_norm.cuh>

#include "host/kernels/fused/norm_kernels.hpp"
#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {

static_assert(runtime::kStreamThreads / kWarpSize * kHeldRuns == abi::kMostRowParts);

/// A warp holds a few runs of a row in registers, and the block takes as many rows at once as it has warps
/// for. `sums_of(run, at)` loads the run that starts `at` elements into the batch. The block syncs between
/// two calls.
template <class T, class SumsOf>
HEDDLE_DEVICE void norm_batch(const NormRows<T>& rows, int first_token, int tokens, bool aligned,
                              SumsOf sums_of) {
  __shared__ detail::Magnitudes of_runs[2][abi::kMostRowParts];  // in turn, which spares a sync
  const int warps_in_row = (detail::runs_in(rows.hidden) + kHeldRuns - 1) / kHeldRuns;
  const int at_once = static_cast<int>(blockDim.x / kWarpSize) / warps_in_row;
  const auto warp = static_cast<int>(threadIdx.x / kWarpSize);
  const int own_row = warp / warps_in_row;
  const int first_run = warp % warps_in_row * kHeldRuns;
  HEDDLE_NO_UNROLL
  for (int first = 0, turn = 0; first < tokens; first += at_once, turn ^= 1) {
    const int row = first + own_row;
    const bool has_row = own_row < at_once && row < tokens;
    detail::Magnitudes* const of_row = of_runs[turn] + own_row * warps_in_row * kHeldRuns;
    const auto run = [&](int i) {
      return detail::RunNorm<T>(rows, first_token + row, first_run + i, aligned);
    };
    detail::Eight kept[kHeldRuns] = {};
    if (has_row) {
      detail::Eight residual[kHeldRuns];
      HEDDLE_UNROLL
      for (int i = 0; i < kHeldRuns; ++i) {
        kept[i] = sums_of(run(i), row * rows.hidden + (first_run + i) * detail::kRun);
        residual[i] = run(i).load_residual();
      }
      HEDDLE_UNROLL
      for (int i = 0; i < kHeldRuns; ++i) kept[i] = run(i).add_residual(kept[i], residual[i]);
      HEDDLE_UNROLL
      for (int i = 0; i < kHeldRuns; ++i) {
        const detail::Magnitudes magnitudes = run(i).magnitudes_of(kept[i]);
        if (Warp::rank() == 0) of_row[first_run + i] = magnitudes;
      }
    }
    Block::sync();  // also: the sums are read before the next batch replaces them
    if (!has_row) continue;
    const detail::RowFactors factors = detail::factors_of(rows, [&](uint32_t i) { return of_row[i]; });
    HEDDLE_UNROLL
    for (int i = 0; i < kHeldRuns; ++i) run(i).write_out(kept[i], factors);
  }
}

}  // namespace heddle::host
