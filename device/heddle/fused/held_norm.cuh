// The all-reduce, residual and RMSNorm of one row in a small team, with the row held in the block's
// registers.
#pragma once

#include <heddle/fused/row_shots.cuh>
#include <heddle/fused/run_norm.cuh>

namespace heddle::detail {

/// Takes a round for `call`, and ends with a sync. Each warp holds its first runs from the input to the
/// output, and loads their other operands while they travel. Any further runs, and all unless the rows are
/// `aligned`, go one by one and wait in `sums`.
template <class Rounds, class T>
HEDDLE_DEVICE void norm_in_registers(Rounds& rounds, const abi::Call& call, const NormRows<T>& rows,
                                     int token, T* sums, bool aligned) {
  constexpr int kHeld = 2;
  __shared__ Magnitudes of_runs[abi::kMostRowParts];
  const int runs = runs_in(rows.hidden);
  const auto warp = static_cast<int>(Block::rank() / kWarpSize);
  const auto warps = static_cast<int>(Block::size() / kWarpSize);
  const int first_held = aligned ? warp : runs;
  const auto for_held = [&](auto visit) {
    HEDDLE_UNROLL
    for (int i = 0, run = first_held; i < kHeld; ++i, run += warps) {
      if (run < runs) visit(RunNorm<T>(rows, token, run, true), run, i);
    }
  };
  const auto for_further = [&](auto visit) {
    HEDDLE_NO_UNROLL
    for (int run = aligned ? warp + kHeld * warps : warp; HEDDLE_UNLIKELY(run < runs); run += warps)
      visit(RunNorm<T>(rows, token, run, aligned), run);
  };

  Eight held[kHeld] = {};
  Eight residual[kHeld] = {};
  Eight weights[kHeld] = {};
  for_held([&](const RunNorm<T>& norm, int /*run*/, int i) { held[i] = norm.load_input(); });
  rounds.begin_call(call);
  rounds.next_round();
  const RowShots<T, Rounds> shots(rounds, runs);
  for_held([&](const RunNorm<T>& norm, int run, int i) {
    shots.send(run, held[i]);
    residual[i] = norm.load_residual();
    weights[i] = norm.load_weights();
  });
  for_further([&](const RunNorm<T>& norm, int run) { shots.send(run, norm.load_input()); });
  rounds.record_call();
  shots.sum_own_runs();

  const auto note = [&](int run, Magnitudes magnitudes) {
    if (Warp::rank() == 0) of_runs[run] = magnitudes;
  };
  shots.receive(held, first_held, warps);
  for_held([&](const RunNorm<T>& norm, int run, int i) {
    held[i] = norm.add_residual(held[i], residual[i]);
    note(run, norm.magnitudes_of(held[i], &weights[i]));
  });
  for_further([&](const RunNorm<T>& norm, int run) {
    Eight sum[] = {norm.load_input()};
    shots.receive(sum, run, 0);
    const Eight kept = norm.add_residual(sum[0], norm.load_residual());
    note(run, norm.magnitudes_of(kept));
    norm.store(sums + run * kRun, kept);
  });
  rounds.end_call();
  Block::sync();  // hands each run's magnitudes to all warps

  const RowFactors factors = factors_of(rows, [&](uint32_t run) { return of_runs[run]; });
  for_held(
      [&](const RunNorm<T>& norm, int /*run*/, int i) { norm.write_out(held[i], factors, &weights[i]); });
  for_further(
      [&](const RunNorm<T>& norm, int run) { norm.write_out(norm.load(sums + run * kRun), factors); });
  Block::sync();  // the row is whole for every thread, and the magnitudes are read before the next row's come
}

}  // namespace heddle::detail
