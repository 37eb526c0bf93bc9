// How the warps of a grid move and convert the rows of an exchange between experts.
#pragma once

#include <heddle/abi/experts.hpp>
#include <heddle/fused/eights.cuh>

namespace heddle::detail {

/// The calling warp's share of `count` pieces of work. Neighbouring pieces fall to different blocks.
HEDDLE_DEVICE Turns share_of_warp(Grid grid, uint32_t count) {
  return {Block::rank() / kWarpSize * grid.blocks() + grid.block(), grid.size() / kWarpSize, count};
}

inline constexpr uint32_t kPacksAtOnce = 8;
/// What a warp copies with all its loads in flight.
inline constexpr uint32_t kPieceBytes = kPacksAtOnce * kWarpSize * sizeof(Eight);

HEDDLE_DEVICE uint32_t pieces_in(uint32_t bytes) { return (bytes + kPieceBytes - 1) / kPieceBytes; }

/// Piece `piece` of a row of `bytes`, by a warp.
HEDDLE_DEVICE void copy_piece(void* to, const void* from, uint32_t bytes, uint32_t piece) {
  const uint32_t first = piece * kPacksAtOnce * kWarpSize + Warp::rank();
  const uint32_t packs = bytes / sizeof(Eight);
  Eight loaded[kPacksAtOnce] = {};
  HEDDLE_UNROLL
  for (uint32_t i = 0; i < kPacksAtOnce; ++i) {
    if (first + i * kWarpSize < packs)
      loaded[i] = instr::load(static_cast<const Eight*>(from) + first + i * kWarpSize);
  }
  HEDDLE_UNROLL
  for (uint32_t i = 0; i < kPacksAtOnce; ++i) {
    if (first + i * kWarpSize < packs)
      instr::store(static_cast<Eight*>(to) + first + i * kWarpSize, loaded[i]);
  }
}

/// Piece `piece` of a token as e4m3, and its scales behind the row's `hidden` bytes, by a warp.
HEDDLE_DEVICE void quantize_piece(char* to, const __nv_bfloat16* token, int hidden, uint32_t piece) {
  constexpr int kLanes = ExpertShape::kScaledElements / kEight;
  const auto first = static_cast<int>(piece * kPacksAtOnce * kRun);
  const auto column_of = [&](int i) { return first + i * kRun + static_cast<int>(Warp::rank()) * kEight; };
  Eight loaded[kPacksAtOnce];
  HEDDLE_UNROLL
  for (int i = 0; i < int{kPacksAtOnce}; ++i)
    loaded[i] = load_eight(token + column_of(i), hidden - column_of(i));
  HEDDLE_UNROLL
  for (int i = 0; i < int{kPacksAtOnce}; ++i) {
    const int column = column_of(i);
    const Floats values = widen<__nv_bfloat16>(loaded[i]);
    const float scale = fp8_scale_for(combine_lanes<kLanes>(largest_magnitude(values), Max{}));
    store_eight(to + column, narrow_to_fp8(values, __frcp_rn(scale)), hidden - column);
    if (column < hidden && Warp::rank() % kLanes == 0)
      instr::store(reinterpret_cast<float*>(to + hidden) + column / ExpertShape::kScaledElements, scale);
  }
}

/// One run of a token from the rows of its choices, by a warp. Lane k has the row of choice k, or null, and
/// its weight.
HEDDLE_DEVICE void weigh_run(__nv_bfloat16* token, const __nv_bfloat16* own_row, float own_weight, int top_k,
                             int hidden, uint32_t run) {
  const auto column = static_cast<int>(run * kRun + Warp::rank() * kEight);
  const uint32_t present = instr::lanes_where(own_row != nullptr);
  Floats total{};
  HEDDLE_NO_UNROLL
  for (int first = 0; first < top_k; first += kPacksAtOnce) {
    Eight loaded[kPacksAtOnce];
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < kPacksAtOnce; ++i) {
      const __nv_bfloat16* const row = instr::from_lane(own_row, first + i);
      loaded[i] = load_eight(row + (row != nullptr ? column : 0), row != nullptr ? hidden - column : 0);
    }
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < kPacksAtOnce; ++i) {
      const float weight = instr::from_lane(own_weight, first + i);
      if ((present >> (first + i) & 1) == 0) continue;
      const Floats values = widen<__nv_bfloat16>(loaded[i]);
      HEDDLE_UNROLL
      for (int e = 0; e < kEight; ++e) total.at[e] = fmaf(weight, values.at[e], total.at[e]);
    }
  }
  store_eight(token + column, narrow<__nv_bfloat16>(total), hidden - column);
}

/// Replaces `count` numbers in shared memory by the sums of those before them, and puts the total behind. By
/// a warp.
HEDDLE_DEVICE void sum_prefixes(int* numbers, uint32_t count) {
  const uint32_t each = (count + kWarpSize - 1) / kWarpSize;
  const uint32_t first = least(Warp::rank() * each, count);
  const uint32_t end = least(first + each, count);
  int own = 0;
  for (uint32_t i = first; i < end; ++i) own += numbers[i];
  int from_here = own;
  HEDDLE_UNROLL
  for (uint32_t steps = 1; steps < kWarpSize; steps *= 2) {
    const int later = instr::from_later_lane(from_here, steps);
    if (Warp::rank() + steps < kWarpSize) from_here += later;
  }
  const int total = instr::from_lane(from_here, 0);
  int before = total - from_here;
  for (uint32_t i = first; i < end; ++i) {
    const int number = numbers[i];
    numbers[i] = before;
    before += number;
  }
  if (Warp::rank() == 0) numbers[count] = total;
}

/// The last of `count` rising `starts` that is at most `position`.
HEDDLE_DEVICE int last_start_within(const int* starts, int count, int position) {
  int low = 0;
  for (int high = count; high - low > 1;) {
    const int middle = (low + high) / 2;
    (starts[middle] <= position ? low : high) = middle;
  }
  return low;
}

}  // namespace heddle::detail
