// The residual and RMSNorm of rows whose sums have arrived, by a block.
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

/// A block's work: the same runs of some rows.
template <class T>
class RowNorm {
 public:
  /// `sums` holds those runs, a row every `hidden` elements.
  HEDDLE_DEVICE RowNorm(const NormRows<T>& rows, int first_token, int tokens, int first_run, int runs,
                        const T* sums)
      : rows_(rows),
        first_token_(first_token),
        tokens_(tokens),
        first_run_(first_run),
        runs_(runs),
        sums_(sums),
        aligned_(((number_of(sums) | number_of(rows.residual) | number_of(rows.weight) | number_of(rows.out) |
                   number_of(rows.quantized) * 2 | rows.hidden * sizeof(T)) %
                  sizeof(Eight)) == 0) {}

  /// Gives a word that is ready once the first row's operands are in L1, so that one wait serves for all.
  HEDDLE_DEVICE uint32_t fetch_ahead() const {
    const int end = least(rows_.hidden, (first_run_ + runs_) * kRun);
    const auto touch = [&](const T* array, size_t row, int column) {
      return instr::load_if(all_of(array != nullptr, column < end),
                            reinterpret_cast<const uint16_t*>(array + row + column));
    };
    const size_t row = static_cast<size_t>(first_token_) * rows_.hidden;
    const int column = first_run_ * kRun + static_cast<int>(Block::rank()) * 2 * kEight;  // a sector each
    return touch(rows_.in, row, column) | touch(rows_.residual, row, column) | touch(rows_.weight, 0, column);
  }

  /// Adds the residual. All lanes of a run's warp call `note(row, run, magnitudes)`.
  template <int kAtOnce, class Note>
  HEDDLE_DEVICE void add_residual(Note note) const {
    for_runs<kAtOnce>(
        [&](const Place& at) {
          return Operands{
              load_eight(sums_ + at.in_sums, at.left, aligned_),
              load_eight(rows_.residual + at.in_rows, rows_.residual != nullptr ? at.left : 0, aligned_)};
        },
        [&](const Place& at, const Operands& loaded) {
          Floats values = widen<T>(loaded.first);
          if (rows_.residual != nullptr) {
            combine(values, widen<T>(loaded.second), Sum{});
            const Eight rounded = narrow<T>(values);
            store_eight(rows_.residual + at.in_rows, rounded, at.left, aligned_);
            values = widen<T>(rounded);
          }
          Magnitudes run{};
          HEDDLE_UNROLL
          for (const float value : values.at) run.squares = fmaf(value, value, run.squares);
          run.squares = combine_lanes<kWarpSize>(run.squares, Sum{});
          if (rows_.quantized != nullptr) {
            combine(values, widen<T>(load_eight(rows_.weight + at.column, at.left, aligned_)), Prod{});
            run.largest = combine_lanes<kWarpSize>(largest_magnitude(values), Max{});
          }
          note(at.row, at.column / kRun, run);
        });
  }

  /// What a row's elements are multiplied by.
  struct alignas(8) Factors {
    float norm;
    float scale;
  };
  /// By a whole warp. `of_run(run)` gives the magnitudes of the row's runs.
  template <class OfRun>
  HEDDLE_DEVICE Factors factors_of(OfRun of_run) const {
    Magnitudes row{};
    HEDDLE_NO_UNROLL
    for (const uint32_t run : share_of(Warp{}, runs_in(rows_.hidden))) {
      const Magnitudes one = of_run(run);
      row = {Sum{}(row.squares, one.squares), Max{}(row.largest, one.largest)};
    }
    const float mean =
        __fdiv_rn(combine_lanes<kWarpSize>(row.squares, Sum{}), static_cast<float>(rows_.hidden));
    const float norm = rsqrtf(Sum{}(mean, rows_.epsilon));
    if (rows_.quantized == nullptr) return {norm, 0};
    return {norm, fp8_scale_for(Prod{}(combine_lanes<kWarpSize>(row.largest, Max{}), norm))};
  }

  /// Each thread reads back only what it wrote in `add_residual`.
  template <int kAtOnce, class OfRow>
  HEDDLE_DEVICE void write_out(OfRow factors_of_row) const {
    for_runs<kAtOnce>(
        [&](const Place& at) {
          const T* const kept = rows_.residual != nullptr ? rows_.residual + at.in_rows : sums_ + at.in_sums;
          return Operands{load_eight(kept, at.left, aligned_),
                          load_eight(rows_.weight + at.column, at.left, aligned_)};
        },
        [&](const Place& at, const Operands& loaded) {
          const Factors factors = factors_of_row(at.row);
          Floats values = widen<T>(loaded.first);
          combine(values, widen<T>(loaded.second), Prod{});
          HEDDLE_UNROLL
          for (float& value : values.at) value = Prod{}(value, factors.norm);
          if (rows_.out != nullptr) store_eight(rows_.out + at.in_rows, narrow<T>(values), at.left, aligned_);
          if (rows_.quantized == nullptr) return;
          store_eight(rows_.quantized + at.in_rows, narrow_to_fp8(values, __frcp_rn(factors.scale)), at.left,
                      aligned_);
          if (at.column == 0) rows_.scales[first_token_ + at.row] = factors.scale;
        });
  }

  /// All of it, for one whole row. Ends with a sync.
  HEDDLE_DEVICE void run_on_row() const {
    __shared__ Magnitudes of_runs[abi::kMostRowParts];
    add_residual<1>([&](int /*row*/, int run, Magnitudes magnitudes) {
      if (Warp::rank() == 0) of_runs[run] = magnitudes;
    });
    Block::sync();
    const Factors factors = factors_of([&](uint32_t run) { return of_runs[run]; });
    write_out<1>([&](int /*row*/) { return factors; });
    Block::sync();  // the sums and the magnitudes are read before the next row's come
  }

 private:
  /// Of a thread's eight elements.
  struct Place {
    int row;
    int column;
    int left;
    uint32_t in_sums;
    size_t in_rows;
  };
  struct Operands {
    Eight first;
    Eight second;
  };

  template <class Op>
  HEDDLE_DEVICE static void combine(Floats& values, const Floats& others, Op op) {
    HEDDLE_UNROLL
    for (int i = 0; i < kEight; ++i) values.at[i] = op(values.at[i], others.at[i]);
  }

  HEDDLE_DEVICE Place place_of(int row, int run) const {
    const int in_part = run * kRun + static_cast<int>(Warp::rank()) * kEight;
    const int column = first_run_ * kRun + in_part;
    return {row, column, run < runs_ ? rows_.hidden - column : 0,
            static_cast<uint32_t>(row * rows_.hidden + in_part),
            static_cast<size_t>(first_token_ + row) * rows_.hidden + column};
  }

  /// A warp takes `kAtOnce` runs of a row, and loads for all of them before it uses any.
  template <int kAtOnce, class Load, class Use>
  HEDDLE_DEVICE void for_runs(Load load, Use use) const {
    const uint32_t turns_in_row = (runs_ + kAtOnce - 1) / kAtOnce;
    HEDDLE_NO_UNROLL
    for (const uint32_t turn :
         Turns(Block::rank() / kWarpSize, Block::size() / kWarpSize, tokens_ * turns_in_row)) {
      const auto row = static_cast<int>(tokens_ == 1 ? 0 : turn / turns_in_row);
      const auto first = static_cast<int>(turn - row * turns_in_row) * kAtOnce;
      Operands loaded[kAtOnce];
      HEDDLE_UNROLL
      for (int i = 0; i < kAtOnce; ++i) loaded[i] = load(place_of(row, first + i));
      HEDDLE_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (i == 0 || first + i < runs_) use(place_of(row, first + i), loaded[i]);
      }
    }
  }

  const NormRows<T>& rows_;
  int first_token_;
  int tokens_;
  int first_run_;
  int runs_;
  const T* sums_;
  bool aligned_;
};

}  // namespace heddle::detail
