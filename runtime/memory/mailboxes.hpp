// How a team's area is divided among the mailboxes of its channels.
#pragma once

#include <algorithm>
#include <heddle/abi/state.hpp>

namespace heddle::runtime {

/// What one more row in both buffers of a channel takes.
constexpr uint64_t bytes_per_row(int members) { return uint64_t{2} * abi::kCellBytes * members; }

constexpr uint64_t least_area_bytes(int members) {
  return sizeof(abi::AreaHead) + uint64_t{abi::kChannels} * abi::kLeastRows * bytes_per_row(members);
}

/// Sets the rows of a team of `shape.size` members. The wide channels get three quarters of `area_bytes`, or
/// what the others leave.
constexpr void divide_area(uint64_t area_bytes, abi::TeamShape& shape) {
  constexpr uint64_t kNarrowChannels = abi::kChannels - abi::kWideChannels;
  const uint64_t rows = (std::max(area_bytes, least_area_bytes(shape.size)) - sizeof(abi::AreaHead)) /
                        bytes_per_row(shape.size);
  shape.narrow_rows = static_cast<uint32_t>(std::max<uint64_t>(rows / 4 / kNarrowChannels, abi::kLeastRows));
  shape.wide_rows = static_cast<uint32_t>((rows - kNarrowChannels * shape.narrow_rows) / abi::kWideChannels);
}

}  // namespace heddle::runtime
