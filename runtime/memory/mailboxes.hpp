// How a team's area is divided. In this order it holds
//   its head, the mailboxes of its channels, those of its stream channels,
//   the lanes of matched transfers (only the world team's), and the scratch of its stream calls.
#pragma once

#include <algorithm>
#include <heddle/abi/state.hpp>

namespace heddle::runtime {

/// What a PE has for each other. A lane is a cell of counters and two slots.
struct PairLanes {
  uint32_t count;
  uint32_t slot_bytes;
  uint32_t lane_bytes;
};

/// Offsets count from the start of the area. All before the scratch starts as zero.
struct AreaParts {
  uint32_t wide_rows;
  uint32_t narrow_rows;
  uint32_t stream_rows;
  PairLanes pair_lanes;
  uint64_t stream_offset;
  uint64_t pairs_offset;
  uint64_t scratch_offset;
  uint64_t scratch_per_channel;  ///< whole cells, and one for each member at least
};

inline constexpr uint32_t kLeastSlotBytes = 4 << 10;

/// What one more row in both buffers of a channel takes.
constexpr uint64_t bytes_per_row(int members) { return uint64_t{2} * abi::kCellBytes * members; }

constexpr uint64_t least_area_bytes(int members, bool is_world) {
  const uint64_t mailboxes =
      uint64_t{abi::kChannels + abi::kStreamChannels} * abi::kLeastRows * bytes_per_row(members);
  const uint64_t lanes = is_world ? uint64_t{abi::kCellBytes + 2 * kLeastSlotBytes} * members : 0;
  return sizeof(abi::AreaHead) + mailboxes + lanes +
         uint64_t{abi::kStreamChannels} * abi::kCellBytes * members;
}

/// More lanes are more blocks at work, and longer slots fewer fences.
constexpr PairLanes lanes_within(uint64_t bytes) {
  constexpr uint64_t kMostLanes = 16;
  constexpr uint64_t kGoodLaneBytes = 48 << 10;
  const uint64_t count = std::clamp<uint64_t>(bytes / kGoodLaneBytes, 1, kMostLanes);
  const auto slot = static_cast<uint32_t>((bytes / count / abi::kCellBytes - 1) / 2 * abi::kCellBytes);
  return {static_cast<uint32_t>(count), slot, abi::kCellBytes + 2 * slot};
}

/// Beyond the least that each part needs, the lanes get a seventh. Of the rest, the stream channels and the
/// scratch get a quarter each, and the channels half, of which three quarters go to the wide ones.
constexpr AreaParts divide_area(uint64_t area_bytes, int members, bool is_world) {
  constexpr uint64_t kNarrowChannels = abi::kChannels - abi::kWideChannels;
  const uint64_t row = bytes_per_row(members);
  uint64_t spare = area_bytes - least_area_bytes(members, is_world);
  AreaParts parts{};
  if (is_world) parts.pair_lanes = lanes_within(abi::kCellBytes + 2 * kLeastSlotBytes + spare / 7 / members);
  spare -= is_world ? spare / 7 : 0;

  const uint64_t rows = uint64_t{abi::kChannels} * abi::kLeastRows + spare / 2 / row;
  parts.narrow_rows = static_cast<uint32_t>(std::max<uint64_t>(rows / 4 / kNarrowChannels, abi::kLeastRows));
  parts.wide_rows = static_cast<uint32_t>((rows - kNarrowChannels * parts.narrow_rows) / abi::kWideChannels);
  parts.stream_rows = static_cast<uint32_t>(abi::kLeastRows + spare / 4 / abi::kStreamChannels / row);
  parts.stream_offset = sizeof(abi::AreaHead) + rows * row;
  parts.pairs_offset = parts.stream_offset + row * abi::kStreamChannels * parts.stream_rows;
  parts.scratch_offset =
      parts.pairs_offset + uint64_t{parts.pair_lanes.lane_bytes} * parts.pair_lanes.count * members;
  parts.scratch_per_channel =
      (area_bytes - parts.scratch_offset) / abi::kStreamChannels / abi::kCellBytes * abi::kCellBytes;
  return parts;
}

}  // namespace heddle::runtime
