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

/// An element's in the mean. Rounded exactly, so that it is the same where `hidden` is a constant.
HEDDLE_DEVICE float share_in_mean(int hidden) { return __frcp_rn(static_cast<float>(hidden)); }

// A whole warp calls the next three. Lane l has the runs l and l + 32.

HEDDLE_DEVICE float norm_factor(float squares_of_lane, float share, float epsilon) {
  return rsqrtf(fmaf(combine_lanes<kWarpSize>(squares_of_lane, Sum{}), share, epsilon));
}
HEDDLE_DEVICE float scale_factor(float norm, float largest_of_lane) {
  return fp8_scale_for(Prod{}(combine_lanes<kWarpSize>(largest_of_lane, Max{}), norm));
}
/// `of_run(run)` gives the magnitudes of the row's runs.
template <class T, class OfRun>
HEDDLE_DEVICE RowFactors factors_of(const NormRows<T>& rows, OfRun of_run) {
  Magnitudes lane{};
  HEDDLE_NO_UNROLL
  for (const uint32_t run : share_of(Warp{}, runs_in(rows.hidden))) {
    const Magnitudes one = of_run(run);
    lane = {Sum{}(lane.squares, one.squares), Max{}(lane.largest, one.largest)};
  }
  const float norm = norm_factor(lane.squares, share_in_mean(rows.hidden), rows.epsilon);
  return {norm, rows.quantized != nullptr ? scale_factor(norm, lane.largest) : 0};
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
        left_(rows.hidden - static_cast<int>(column_)),
        at_(uint64_t{static_cast<uint32_t>(token)} * static_cast<uint32_t>(rows.hidden) + column_),
        aligned_(aligned) {}

  HEDDLE_DEVICE Eight load(const T* run) const { return load_eight(run + in_run(), left_, aligned_); }
  HEDDLE_DEVICE void store(T* run, const Eight& eight) const {
    store_eight(run + in_run(), eight, left_, aligned_);
  }
  HEDDLE_DEVICE Eight load_input(bool wanted = true) const {
    return load_eight(rows_.in + at_, wanted ? left_ : 0, aligned_);
  }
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

  // The next three give their result to all lanes.

  HEDDLE_DEVICE static float squares_of(const Eight& kept) {
    float squares = 0;
    HEDDLE_UNROLL
    for (const float value : widen<T>(kept).at) squares = fmaf(value, value, squares);
    return combine_lanes<kWarpSize>(squares, Sum{});
  }
  HEDDLE_DEVICE static float largest_of(const Floats& weighted) {
    return combine_lanes<kWarpSize>(largest_magnitude(weighted), Max{});
  }
  HEDDLE_DEVICE Magnitudes magnitudes_of(const Eight& kept) const {
    return {squares_of(kept), rows_.quantized != nullptr ? largest_of(weighted(kept, load_weights())) : 0};
  }

  HEDDLE_DEVICE static Floats weighted(const Eight& kept, const Eight& weights) {
    Floats values = widen<T>(kept);
    const Floats factors = widen<T>(weights);
    HEDDLE_UNROLL
    for (int i = 0; i < kEight; ++i) values.at[i] = Prod{}(values.at[i], factors.at[i]);
    return values;
  }

  HEDDLE_DEVICE void write_plain(const Floats& weighted, float norm) const {
    store_eight(rows_.out + at_, narrow<T>(times(weighted, norm)), rows_.out != nullptr ? left_ : 0,
                aligned_);
  }
  HEDDLE_DEVICE void write_quantized(const Floats& weighted, RowFactors factors) const {
    store_eight(rows_.quantized + at_, narrow_to_fp8(times(weighted, factors.norm), __frcp_rn(factors.scale)),
                left_, aligned_);
    if (column_ == 0) rows_.scales[token_] = factors.scale;
  }
  HEDDLE_DEVICE void write_out(const Eight& kept, RowFactors factors) const {
    const Floats values = weighted(kept, load_weights());
    write_plain(values, factors.norm);
    if (rows_.quantized != nullptr) write_quantized(values, factors);
  }

 private:
  HEDDLE_DEVICE static int in_run() { return static_cast<int>(Warp::rank()) * kEight; }

  HEDDLE_DEVICE static Floats times(Floats values, float factor) {
    HEDDLE_UNROLL
    for (float& value : values.at) value = Prod{}(value, factor);
    return values;
  }

  const NormRows<T>& rows_;
  int token_;
  uint32_t column_;
  int left_;
  size_t at_;
  bool aligned_;
};

}  // namespace heddle::detail
