// A tile of a matrix, and the loop in which a group moves one.
#pragma once

#include <heddle/primitives/reduce_copy.cuh>

namespace heddle {

/// `rows` by `columns` elements, of which (i, j) lies at `first + i * row_stride + j * column_stride`.
/// Strides count elements and may be negative. An extent below 1 makes the tile empty.
///
/// A call on two tiles moves the rows and columns that both have, so the smaller one masks the other. It is
/// fastest if both run along the same dimension, and their addresses and lines are multiples of 16 bytes.
template <class T>
struct Tile {
  using Source = Tile<const T>;

  __host__ __device__ constexpr Tile(T* first, int rows, int columns, ptrdiff_t row_stride,
                                     ptrdiff_t column_stride = 1)
      : first(first),
        rows(rows < 0 ? 0 : rows),
        columns(columns < 0 ? 0 : columns),
        row_stride(row_stride),
        column_stride(column_stride) {}
  template <class Mutable, class = meta::enable_if_t<meta::is_same_v<const Mutable, T>>>
  __host__ __device__ constexpr Tile(const Tile<Mutable>& other)  // NOLINT(google-explicit-constructor)
      : Tile(other.first, other.rows, other.columns, other.row_stride, other.column_stride) {}

  __host__ __device__ constexpr bool empty() const { return rows == 0 || columns == 0; }
  __host__ __device__ T* at(uint32_t row, uint32_t column) const {
    return first + static_cast<ptrdiff_t>(row * static_cast<uint64_t>(row_stride) +
                                          column * static_cast<uint64_t>(column_stride));
  }
  /// The same elements, with rows and columns exchanged.
  __host__ __device__ constexpr Tile transposed() const {
    return {first, columns, rows, column_stride, row_stride};
  }
  /// `height` by `width` elements from (`row`, `column`) on, cut off at this tile's edges. A part that starts
  /// outside them is empty.
  __host__ __device__ Tile part(int64_t row, int64_t column, int height, int width) const {
    const auto within = [](int64_t start, int length, int extent) {
      if (start < 0 || start >= extent) return 0;
      return static_cast<int>(detail::least<int64_t>(start + length, extent) - start);
    };
    return {at(static_cast<uint32_t>(row), static_cast<uint32_t>(column)), within(row, height, rows),
            within(column, width, columns), row_stride, column_stride};
  }

  T* first;
  int rows;
  int columns;
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;
};

namespace detail {

HEDDLE_DEVICE uint64_t magnitude(ptrdiff_t stride) {
  return stride < 0 ? 0 - static_cast<uint64_t>(stride) : static_cast<uint64_t>(stride);
}

/// The elements from the first of `count` to the last, or more than any heap holds.
HEDDLE_DEVICE uint64_t distance_to_last(uint64_t count, ptrdiff_t stride) {
  // Floats tell whether the product is huge without overflowing.
  const bool huge = static_cast<float>(magnitude(stride)) * static_cast<float>(count - 1) > 0x1p52F;
  return huge ? kBeyondAnyHeap : (count - 1) * magnitude(stride);
}

/// The memory from a tile's lowest element to its highest.
struct Stretch {
  const void* lowest;
  uint64_t bytes;  ///< saturated
};
template <class T>
HEDDLE_DEVICE Stretch stretch_of(const Tile<T>& tile) {
  if (tile.empty()) return {tile.first, 0};
  const uint64_t elements =
      distance_to_last(tile.rows, tile.row_stride) + distance_to_last(tile.columns, tile.column_stride) + 1;
  return {tile.at(tile.row_stride < 0 ? tile.rows - 1 : 0, tile.column_stride < 0 ? tile.columns - 1 : 0),
          saturated_bytes(elements, sizeof(T))};
}

/// Two tiles of one extent.
template <class T>
struct TilePair {
  Tile<T> dst;
  Tile<const T> src;

  HEDDLE_DEVICE bool has_dense_rows(uint32_t adjacent = 1) const {
    return all_of(dst.column_stride == adjacent, src.column_stride == adjacent);
  }
  HEDDLE_DEVICE TilePair part(int64_t row, int64_t column, int height, int width) const {
    return {dst.part(row, column, height, width), src.part(row, column, height, width)};
  }
};

enum class Remote : bool { dst, src };

/// What both tiles have, turned so that neighbouring threads reach neighbouring elements on the remote side.
/// Those are the stride `adjacent` apart.
template <class T>
HEDDLE_DEVICE TilePair<T> pair_of(Remote side, Tile<T> dst, Tile<const T> src, uint32_t adjacent = 1) {
  dst.rows = src.rows = least(dst.rows, src.rows);
  dst.columns = src.columns = least(dst.columns, src.columns);
  const Tile<const T> remote = side == Remote::dst ? dst : src;
  if (remote.column_stride != adjacent && remote.row_stride == adjacent)
    return {dst.transposed(), src.transposed()};
  return {dst, src};
}

/// A power of two of threads work side by side on a row, so that none has to divide.
template <class P, int kRowsAtOnce, class Group, class T, class Load, class Store>
HEDDLE_DEVICE void sweep_in_packs(Group group, const TilePair<T>& tiles, Load load, Store store) {
  constexpr uint32_t kElements = sizeof(P) / sizeof(T);
  const auto rows = static_cast<uint32_t>(tiles.dst.rows);
  const auto columns = static_cast<uint32_t>(tiles.dst.columns);
  const uint32_t bits = least(instr::top_bit(2 * (columns / kElements) - 1), instr::top_bit(group.size()));
  const uint32_t down = group.size() >> bits;
  const uint32_t first_row = group.rank() >> bits;
  const uint32_t first_column = (group.rank() - (first_row << bits)) * kElements;
  if (first_row >= down) return;
  HEDDLE_NO_UNROLL
  for (uint32_t column = first_column; column < columns; column += kElements << bits) {
    const T* from = tiles.src.at(first_row, column);
    T* to = tiles.dst.at(first_row, column);
    HEDDLE_NO_UNROLL
    for (uint32_t row = first_row; row < rows; row += kRowsAtOnce * down) {
      P packs[kRowsAtOnce] = {};
      HEDDLE_UNROLL
      for (uint32_t i = 0; i < kRowsAtOnce; ++i, from += down * tiles.src.row_stride) {
        if (row + i * down < rows) load(packs[i], from);
      }
      HEDDLE_UNROLL
      for (uint32_t i = 0; i < kRowsAtOnce; ++i, to += down * tiles.dst.row_stride) {
        if (row + i * down < rows) store(to, packs[i]);
      }
    }
  }
}

/// Calls `load(pack, address in src)` and `store(address in dst, pack)` for all of two tiles that are not
/// empty, with up to `kBytesAtOnce` loaded in a thread. A pack is 16 bytes if the tiles allow, and else an
/// element.
template <int kBytesAtOnce, class Group, class T, class Load, class Store>
HEDDLE_DEVICE void sweep(Group group, const TilePair<T>& tiles, Load load, Store store) {
  constexpr int kMostRows = 4;
  if constexpr (kFitsOneWord<T> && alignof(T) < 16) {
    const auto counts =
        static_cast<uint32_t>(tiles.dst.row_stride | tiles.src.row_stride | tiles.dst.columns);
    const uint32_t skew =
        low_bits(tiles.dst.first) | low_bits(tiles.src.first) | counts * uint32_t{sizeof(T)};
    if (all_of(tiles.has_dense_rows(), skew % 16 == 0))
      return sweep_in_packs<Pack<16>, (kBytesAtOnce + 15) / 16>(group, tiles, load, store);
  }
  constexpr int kRows = (kBytesAtOnce + sizeof(T) - 1) / sizeof(T);
  sweep_in_packs<ElementPack<T>, (kRows < kMostRows ? kRows : kMostRows)>(group, tiles, load, store);
}

// These two keep a pointer a pointer, so that the compiler still knows its memory space.
struct PlainLoad {
  template <class P, class T>
  HEDDLE_DEVICE void operator()(P& pack, const T* address) const {
    HEDDLE_UNROLL
    for (int i = 0; i < P::kWords; ++i)
      pack.words[i] = instr::load(reinterpret_cast<const typename P::Word*>(address) + i);
  }
};
struct PlainStore {
  template <class T, class P>
  HEDDLE_DEVICE void operator()(T* address, const P& pack) const {
    HEDDLE_UNROLL
    for (int i = 0; i < P::kWords; ++i)
      instr::store(reinterpret_cast<typename P::Word*>(address) + i, pack.words[i]);
  }
};

/// Each row in flight takes registers for its addresses too, which only a load from a peer is worth.
inline constexpr int kSentAtOnce = 8;
inline constexpr int kFetchedAtOnce = 32;

}  // namespace detail
}  // namespace heddle
