// The arithmetic of the residual and RMSNorm.
//
// A row is cut into *runs* of 256 elements, each a warp's at once. Their squares are added in one fixed tree,
// so the bits do not depend on which warp, or which block, has a run.
#pragma once

#include <heddle/abi/norm_rows.hpp>
#include <heddle/abi/state.hpp>
#include <heddle/fused/eights.cuh>

namespace heddle::detail {

static_assert(kMostHidden <= kRun * abi::kMostRowParts && abi::kMostRowParts == 2 * kWarpSize);

HEDDLE_ANYWHERE int runs_in(int hidden) { return (hidden + kRun - 1) / kRun; }

/// Of a run or a row.
struct alignas(8) Magnitudes {
  float squares;
  float largest;  ///< weighted, and only if the rows are quantized
};

/// What a row's elements are multiplied by.
struct alignas(8) RowFactors {
  float norm;
  float scale;
};

/// By a whole warp. `of_run(run)` gives the magnitudes of the row's runs.
template <class T, class OfRun>
HEDDLE_DEVICE RowFactors factors_of(const NormRows<T>& rows, OfRun of_run) {
  Magnitudes row{};
  HEDDLE_NO_UNROLL
  for (const uint32_t run : share_of(Warp{}, runs_in(rows.hidden))) {
    const Magnitudes one = of_run(run);
    row = {Sum{}(row.squares, one.squares), Max{}(row.largest, one.largest)};
  }
  const float mean = __fdiv_rn(combine_lanes<kWarpSize>(row.squares, Sum{}), static_cast<float>(rows.hidden));
  const float norm = rsqrtf(Sum{}(mean, rows.epsilon));
  if (rows.quantized == nullptr) return {norm, 0};
  return {norm, fp8_scale_for(Prod{}(combine_lanes<kWarpSize>(row.largest, Max{}), norm))};
}

/// A warp's work on one run, with eight elements for each thread. Past the row's end it finds zeros, and
/// writes nothing.
template <class T>
class RunNorm {
 public:
  HEDDLE_DEVICE RunNorm(const NormRows<T>& rows, int token, int run, bool aligned)
      : rows_(rows),
        token_(token),
        column_(run * kRun + in_run()),
        left_(rows.hidden - column_),
        at_(static_cast<size_t>(token) * rows.hidden + column_),
        aligned_(aligned) {}

  HEDDLE_DEVICE Eight load(const T* run) const { return load_eight(run + in_run(), left_, aligned_); }
  HEDDLE_DEVICE void store(T* run, const Eight& eight) const {
    store_eight(run + in_run(), eight, left_, aligned_);
  }
  HEDDLE_DEVICE Eight load_input() const { return load_eight(rows_.in + at_, left_, aligned_); }
  HEDDLE_DEVICE Eight load_weights() const { return load_eight(rows_.weight + column_, left_, aligned_); }
  HEDDLE_DEVICE Eight load_residual() const {
    return load_eight(rows_.residual + at_, rows_.residual != nullptr ? left_ : 0, aligned_);
  }

  /// Stores the new residual, and gives it.
  HEDDLE_DEVICE Eight add_residual(Eight sums, const Eight& residual) const {
    if (rows_.residual == nullptr) return sums;
    sums = add<T>(sums, residual);
    store_eight(rows_.residual + at_, sums, left_, aligned_);
    return sums;
  }

  // These two load the weights unless the caller holds them.

  /// For all lanes.
  HEDDLE_DEVICE Magnitudes magnitudes_of(const Eight& kept, const Eight* weights = nullptr) const {
    Magnitudes run{};
    const Floats values = widen<T>(kept);
    HEDDLE_UNROLL
    for (const float value : values.at) run.squares = fmaf(value, value, run.squares);
    run.squares = combine_lanes<kWarpSize>(run.squares, Sum{});
    if (rows_.quantized != nullptr)
      run.largest = combine_lanes<kWarpSize>(largest_magnitude(weighted(values, weights)), Max{});
    return run;
  }

  HEDDLE_DEVICE void write_out(const Eight& kept, RowFactors factors, const Eight* weights = nullptr) const {
    Floats values = weighted(widen<T>(kept), weights);
    HEDDLE_UNROLL
    for (float& value : values.at) value = Prod{}(value, factors.norm);
    if (rows_.out != nullptr) store_eight(rows_.out + at_, narrow<T>(values), left_, aligned_);
    if (rows_.quantized == nullptr) return;
    store_eight(rows_.quantized + at_, narrow_to_fp8(values, __frcp_rn(factors.scale)), left_, aligned_);
    if (column_ == 0) rows_.scales[token_] = factors.scale;
  }

 private:
  HEDDLE_DEVICE static int in_run() { return static_cast<int>(Warp::rank()) * kEight; }

  HEDDLE_DEVICE Floats weighted(Floats values, const Eight* held) const {
    const Floats weights = widen<T>(held != nullptr ? *held : load_weights());
    HEDDLE_UNROLL
    for (int i = 0; i < kEight; ++i) values.at[i] = Prod{}(values.at[i], weights.at[i]);
    return values;
  }

  const NormRows<T>& rows_;
  int token_;
  int column_;
  int left_;
  size_t at_;
  bool aligned_;
};

}  // namespace heddle::detail
