// Which part of the tiles of a collective goes from a member, or falls to a block.
#pragma once

#include <heddle/algorithms/collective.cuh>
#include <heddle/primitives/tile.cuh>

namespace heddle::detail {

/// `count` is that of the tile on whose extents the members agree.
template <abi::Kind kKind, class T, class Op>
struct OnTiles : Collective<kKind, T, T*, const T*, Op> {
  Tile<T> dst;
  Tile<const T> src;

  HEDDLE_DEVICE void begin_step() {
    Collective<kKind, T, T*, const T*, Op>::begin_step();
    dst = opaque(this->sink, dst);
    src = opaque(this->source, src);
  }

 private:
  template <class Element>
  HEDDLE_DEVICE static Tile<Element> opaque(Element* first, const Tile<Element>& tile) {
    return {first, static_cast<int>(instr::opaque(tile.rows)), static_cast<int>(instr::opaque(tile.columns)),
            static_cast<ptrdiff_t>(instr::opaque_64(tile.row_stride)), tile.column_stride};
  }
};

/// The last shares may be shorter.
HEDDLE_DEVICE uint32_t rows_in_share(uint32_t rows, uint32_t shares) { return (rows + shares - 1) / shares; }

template <class T>
HEDDLE_DEVICE TilePair<T> rows_of(const TilePair<T>& tiles, Share share) {
  const uint32_t each = rows_in_share(tiles.dst.rows, share.of);
  return tiles.part(int64_t{each} * share.index, 0, static_cast<int>(each), tiles.dst.columns);
}

/// All that goes from `member`, or for a reduction from all. `adjacent` is as for `pair_of`.
template <class T>
HEDDLE_DEVICE TilePair<T> tiles_from(int member, abi::Kind kind, const Tile<T>& dst, const Tile<const T>& src,
                                     uint32_t adjacent = 1) {
  const int64_t first_row = kind == abi::Kind::fcollect ? int64_t{src.rows} * member : 0;
  return pair_of(kind == abi::Kind::reduce_to_root ? Remote::src : Remote::dst,
                 dst.part(first_row, 0, src.rows, src.columns), src, adjacent);
}

}  // namespace heddle::detail
