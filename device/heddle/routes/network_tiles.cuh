// Tiles over the network, a *run* of adjacent elements at a time. Warps take the rows in turn, and their
// threads the elements if those lie apart.
#pragma once

#include <heddle/primitives/tile.cuh>
#include <heddle/routes/network.cuh>

namespace heddle::detail::network {

/// The same elements by their first bytes.
template <class T, class Byte = meta::conditional_t<meta::is_same_v<T, const T>, const char, char>>
HEDDLE_DEVICE Tile<Byte> in_bytes(const Tile<T>& tile) {
  const auto bytes = [](ptrdiff_t stride) {
    return static_cast<ptrdiff_t>(static_cast<uint64_t>(stride) * sizeof(T));
  };
  return {reinterpret_cast<Byte*>(tile.first), tile.rows, tile.columns, bytes(tile.row_stride),
          bytes(tile.column_stride)};
}

/// One thread's way through the runs. It lives on the stack, and has no type, so a file has the code once.
struct Runs {
  TilePair<char> tiles;
  uint32_t element_bytes;
  Crew warp;

  // Of the run at hand. There is none while `count` is 0.
  uint32_t row = 0;
  uint32_t column = 0;
  uint32_t count = 0;
  Lanes<false> lanes{};  ///< that move it

  HEDDLE_DEVICE char* dst() const { return tiles.dst.at(row, column); }
  HEDDLE_DEVICE const char* src() const { return tiles.src.at(row, column); }
  HEDDLE_DEVICE uint64_t bytes() const { return uint64_t{count} * element_bytes; }
};

template <class Group, class T>
HEDDLE_DEVICE Runs runs_of(Group group, const Tile<T>& dst, const Tile<const T>& src) {
  return {{in_bytes(dst), in_bytes(src)}, sizeof(T), Crew(lanes_of(group))};
}

/// Moves on to this thread's next run. False when there is none, and it then starts again.
HEDDLE_LEAN_OUTLINE bool next_run(Runs& runs) {
  const bool dense = runs.tiles.has_dense_rows(runs.element_bytes);
  const auto columns = static_cast<uint32_t>(runs.tiles.dst.columns);
  runs.column += dense ? columns : runs.warp.size();
  if (runs.count == 0 || runs.column >= columns) {
    runs.row = runs.count == 0 ? runs.warp.index() : runs.row + runs.warp.crews();
    runs.column = dense ? 0 : runs.warp.rank();
  }
  runs.lanes = {dense ? runs.warp.rank() : 0, dense ? runs.warp.size() : 1};
  const bool exists = runs.row < static_cast<uint32_t>(runs.tiles.dst.rows) && runs.column < columns;
  runs.count = exists ? (dense ? columns : 1) : 0;
  return exists;
}

// Every thread of the group calls these three. None syncs the group.

/// To any PE.
HEDDLE_DEVICE void put_runs(Runs& runs, int pe) {
  HEDDLE_NO_UNROLL
  while (next_run(runs)) {
    Transfer run{Crew(runs.lanes), pe, offset_of(runs.dst()), const_cast<char*>(runs.src()), runs.bytes()};
    write_anywhere(runs.lanes, run);
  }
}

HEDDLE_DEVICE void get_runs(Runs& runs, int pe) {
  HEDDLE_NO_UNROLL
  while (next_run(runs)) get(runs.lanes, pe, offset_of(runs.src()), runs.dst(), runs.bytes());
}

/// The local `dst` becomes the members' `src`, combined in rank order.
template <class T, class Op>
HEDDLE_DEVICE void reduce_runs(Runs& runs, Team team, Op op) {
  HEDDLE_NO_UNROLL
  while (next_run(runs)) {
    Gather gather = gather_for(runs.lanes, team, reinterpret_cast<T*>(runs.dst()),
                               reinterpret_cast<const T*>(runs.src()), runs.count);
    for (Piece piece; gather_next(gather, piece);) combine<T>(piece, op);
  }
}

}  // namespace heddle::detail::network
