// Calls on tiles, each made in a kernel of its own. A function returns when its kernel has.
#pragma once

#include <cuda_bf16.h>

#include <cstddef>
#include <cstdint>

#include "tests/support/affine.hpp"

namespace heddle::test {

enum class TileVerb : uint8_t {
  put,
  get,
  put_to_all,
  get_reduced,
  broadcast,
  fcollect,
  reduce,
  reduce_to_root
};

/// Where a tile lies in an array.
struct Placement {
  ptrdiff_t first = 0;
  int rows = 0;
  int columns = 0;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 1;

  [[nodiscard]] size_t at(int row, int column) const {
    return first + row * row_stride + column * column_stride;
  }
};

template <class T>
struct TileCall {
  TileVerb verb;
  T* dst_array;
  const T* src_array;
  Placement dst;
  Placement src;
  int team = 0;
  int other = 0;  ///< the PE, or the root
  unsigned threads = 1;
};

// Each type is called at a scope of its own. Affine maps are composed, and all else is summed.
void by_block(const TileCall<float>& call);
void by_warp(const TileCall<__nv_bfloat16>& call);
void by_thread(const TileCall<uint8_t>& call);
/// Only the collectives.
void by_grid(const TileCall<Affine>& call);
/// Only the calls with a team.
void by_block_with_staging(const TileCall<float>& call);

/// A matrix of `rows` by `columns` on each PE goes, transposed, to the next, in tiles that overhang its
/// edges.
void transpose_to_next(float* dst, const float* src, int rows, int columns);

// NVSHMEM's names, on row-major matrices. Each gives the statuses of its calls, joined by `|`.

struct Matrix {
  int rows;
  int columns;
};

/// As PyTorch does: each PE reduces a part of `src` that only it asks for, into its own `dst`. Rank r takes
/// `rows_each` rows from r * rows_each on, which for the last ranks may be fewer than none.
int reduce_to_many_roots(float* dst, const float* src, Matrix matrix, int rows_each);

enum class Reduction : uint8_t { pull, pull_by_older_name, push_from_changing_roots, rooted_at_last };
/// The maximum, in tiles of 4 by 8 that are masked at the matrix's edges.
int reduce_in_tiles(Reduction how, __nv_bfloat16* dst, const __nv_bfloat16* src, Matrix matrix);

/// Of each PE's `src`, a `part` whose last row and column are masked, into a `whole` dst.
int gather_parts(float* dst, const float* src, Matrix part, Matrix whole, bool column_major);

/// PE 0 broadcasts `src` to `dst`. Then each PE puts row 0 of its `src` into row 1 of the next PE's `dst`,
/// and gets row 2 of that PE's `src` into its own row 2, without the last column.
int broadcast_put_and_get(float* dst, const float* src, Matrix matrix);

/// `tile_sum_reduce` of one element, with PE 0 as the root, from a file that asks for NVSHMEM 3.4.5.
void reduce_as_in_3_4_5(float* dst, float* src);

/// How many of some calls that NVSHMEM refuses do not return NVSHMEMX_ERROR_INVALID_VALUE.
int accepted_mistakes(float* dst, const float* src);

}  // namespace heddle::test
