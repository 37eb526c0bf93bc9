// The residual and RMSNorm of a few rows, or of some runs of one, by a block of any number of warps.
#pragma once

#include <heddle/abi/helpers.hpp>
#include <heddle/fused/run_norm.cuh>

namespace heddle::detail {

template <class T>
class RowNorm {
 public:
  /// Several rows are whole, and have `abi::kMostRowParts` runs at most. `sums` has room for the runs, a row
  /// every `hidden` elements. Once they have arrived there, it also keeps them between the two passes.
  HEDDLE_DEVICE RowNorm(const NormRows<T>& rows, int first_token, int tokens, int first_run, int runs,
                        T* sums, bool aligned)
      : rows_(rows),
        first_token_(first_token),
        tokens_(tokens),
        first_run_(first_run),
        runs_(runs),
        sums_(sums),
        aligned_(aligned) {}

  HEDDLE_DEVICE const NormRows<T>& rows() const { return rows_; }
  HEDDLE_DEVICE size_t first_element() const {
    return static_cast<size_t>(first_token_) * rows_.hidden + first_run_ * kRun;
  }
  HEDDLE_DEVICE int elements() const { return tokens_ * columns(); }

  /// Gives a word that is ready once the operands are in L1, so that one wait serves for all.
  HEDDLE_DEVICE uint32_t fetch_ahead() const {
    constexpr int kSector = 2 * kEight;
    uint32_t fetched = 0;
    int at = static_cast<int>(Block::rank()) * kSector;
    HEDDLE_NO_UNROLL
    do {
      const auto touch = [&](const T* array, size_t first, int count) {
        return instr::load_if(all_of(array != nullptr, at < count),
                              reinterpret_cast<const uint16_t*>(array + first + at));
      };
      fetched |= touch(rows_.in, first_element(), elements()) |
                 touch(rows_.residual, first_element(), elements()) |
                 touch(rows_.weight, first_run_ * kRun, columns());
      at += static_cast<int>(Block::size()) * kSector;
    } while (at < elements());
    return fetched;
  }

  /// All lanes of a run's warp call `note(run, magnitudes)`. Runs are counted on from row to row.
  template <class Note>
  HEDDLE_DEVICE void add_residual(Note note) const {
    for_runs([&](const RunNorm<T>& norm, T* sums, int /*row*/, int run) {
      const Eight kept = norm.add_residual(norm.load(sums), norm.load_residual());
      note(run, norm.magnitudes_of(kept));
      norm.store(sums, kept);
    });
  }

  /// Each thread reads back only what it wrote in `add_residual`.
  template <class OfRow>
  HEDDLE_DEVICE void write_out(OfRow factors_of_row) const {
    int last_row = -1;
    RowFactors factors{};
    for_runs([&](const RunNorm<T>& norm, T* kept, int row, int /*run*/) {
      if (row != last_row) factors = factors_of_row(row);
      last_row = row;
      norm.write_out(norm.load(kept), factors);
    });
  }

  /// All of it, for whole rows. Ends with a sync.
  HEDDLE_DEVICE void run_on_rows() const {
    __shared__ Magnitudes of_runs[abi::kMostRowParts];
    add_residual([&](int run, Magnitudes magnitudes) {
      if (Warp::rank() == 0) of_runs[run] = magnitudes;
    });
    Block::sync();
    write_out(
        [&](int row) { return factors_of(rows_, [&](uint32_t run) { return of_runs[row * runs_ + run]; }); });
    Block::sync();  // the sums and the magnitudes are read before the next rows' come
  }

 private:
  HEDDLE_DEVICE int columns() const { return least(rows_.hidden - first_run_ * kRun, runs_ * kRun); }

  template <class Visit>
  HEDDLE_DEVICE void for_runs(Visit visit) const {
    HEDDLE_NO_UNROLL
    for (const uint32_t turn : Turns(Block::rank() / kWarpSize, Block::size() / kWarpSize, tokens_ * runs_)) {
      const auto row = static_cast<int>(HEDDLE_UNLIKELY(tokens_ > 1) ? turn / runs_ : 0);
      const int run = static_cast<int>(turn) - row * runs_;
      visit(RunNorm<T>(rows_, first_token_ + row, first_run_ + run, aligned_),
            sums_ + (row * rows_.hidden + run * kRun), row, first_run_ + static_cast<int>(turn));
    }
  }

  const NormRows<T>& rows_;
  int first_token_;
  int tokens_;
  int first_run_;
  int runs_;
  T* sums_;
  bool aligned_;
};

}  // namespace heddle::detail
