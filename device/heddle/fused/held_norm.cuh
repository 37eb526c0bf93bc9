// The all-reduce, residual and RMSNorm of one row in a small team, with the row held in the block's
// registers. A kernel may run this only once, from a cold instruction cache, where a jump over much code
// costs a tenth of a microsecond. So it is one straight path for all team sizes, and all else is elsewhere.
#pragma once

#include <heddle/fused/row_shots.cuh>
#include <heddle/fused/run_norm.cuh>

namespace heddle::detail {

/// By each warp.
inline constexpr int kHeldRunsOfRow = 2;

/// Takes a round for `call`, which needs no scrub, and ends with a sync. The rows are aligned, and the warps
/// hold all their runs. `first` is the input of the caller's first.
template <class Rounds, class T>
HEDDLE_DEVICE void norm_in_registers(Rounds& rounds, const abi::Call& call, const NormRows<T>& rows,
                                     int token, const Eight& first) {
  using Norm = RunNorm<T>;
  __shared__ float squares[abi::kMostRowParts];
  __shared__ float largest[abi::kMostRowParts];
  const int runs = runs_in(rows.hidden);
  const auto warp = static_cast<int>(Block::rank() / kWarpSize);
  const auto warps = static_cast<int>(Block::size() / kWarpSize);
  const auto for_held = [&](auto visit) {
    HEDDLE_UNROLL
    for (int i = 0, run = warp; i < kHeldRunsOfRow; ++i, run += warps) {
      if (i == 0 || i * warps < runs) visit(Norm(rows, token, run, true), run, i);
    }
  };
  const auto of_lane = [&](const float* of_runs, auto op) {
    const auto at = [&](uint32_t run) { return static_cast<int>(run) < runs ? of_runs[run] : 0; };
    return op(at(Warp::rank()), at(Warp::rank() + kWarpSize));
  };

  Eight held[kHeldRunsOfRow] = {};
  for_held([&](const Norm& norm, int /*run*/, int i) { held[i] = i == 0 ? first : norm.load_input(); });
  rounds.begin_call(call);
  rounds.template next_round<false>();
  const RowShots<T, Rounds> shots(rounds, runs);
  for_held([&](const Norm& /*norm*/, int run, int i) { shots.send(run, held[i]); });
  rounds.record_call();
  shots.sum_own_runs();

  // These are got ready while the sums travel.
  Eight residual[kHeldRunsOfRow] = {};
  Eight weights[kHeldRunsOfRow] = {};
  for_held([&](const Norm& norm, int /*run*/, int i) {
    residual[i] = norm.load_residual();
    weights[i] = norm.load_weights();
  });
  const float share = share_in_mean(rows.hidden);
  shots.receive(held, warp, warps);
  for_held([&](const Norm& norm, int run, int i) {
    held[i] = norm.add_residual(held[i], residual[i]);
    const float of_run = Norm::squares_of(held[i]);
    if (Warp::rank() == 0) squares[run] = of_run;
  });
  rounds.end_call();
  Block::sync();  // hands each run's squares to all warps

  const float factor = norm_factor(of_lane(squares, Sum{}), share, rows.epsilon);
  const auto weighted = [&](int i) { return Norm::weighted(held[i], weights[i]); };
  for_held([&](const Norm& norm, int /*run*/, int i) { norm.write_plain(weighted(i), factor); });
  if (rows.quantized != nullptr) {
    for_held([&](const Norm& /*norm*/, int run, int i) {
      const float of_run = Norm::largest_of(weighted(i));
      if (Warp::rank() == 0) largest[run] = of_run;
    });
    Block::sync();
    const RowFactors factors{factor, scale_factor(factor, of_lane(largest, Max{}))};
    for_held([&](const Norm& norm, int /*run*/, int i) { norm.write_quantized(weighted(i), factors); });
  }
  Block::sync();  // the row is whole for every thread, and both arrays are read before the next row fills
                  // them
}

}  // namespace heddle::detail
