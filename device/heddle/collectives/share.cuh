// How a message is cut: among the members of a team, and among the blocks of a grid.
#pragma once

#include <heddle/abi/call.hpp>
#include <heddle/instructions/config.cuh>

namespace heddle::detail {

/// A run of elements.
struct Range {
  uint64_t first;
  uint64_t count;
};

/// Part `index` of `of`.
struct Share {
  uint16_t index = 0;
  uint16_t of = 1;

  /// Parts are whole cache lines, so trailing ones may be short or empty.
  HEDDLE_DEVICE Range cut(Range whole, uint32_t element_bytes = 1) const {
    if (of == 1) return whole;
    const uint64_t granule = element_bytes < 128 ? 128 / element_bytes : 1;
    const uint64_t each = ((whole.count + granule - 1) / granule + of - 1) / of * granule;
    const uint64_t first = each * index < whole.count ? each * index : whole.count;
    return {whole.first + first, each < whole.count - first ? each : whole.count - first};
  }
};

HEDDLE_DEVICE Share share_of(int index, int of) {
  return {static_cast<uint16_t>(index), static_cast<uint16_t>(of)};
}

/// The blocks, at most `available`, that are worth their barriers when each member's call has `bytes`.
__host__ __device__ constexpr uint32_t useful_blocks(abi::Kind kind, uint64_t bytes, int members,
                                                     uint32_t available) {
  constexpr uint64_t kBytesPerBlock = 64 << 10;
  if (available == 1 || kind == abi::Kind::alltoallv)
    return available;  // only the device knows how much it moves
  const bool one_message = kind == abi::Kind::reduce || kind == abi::Kind::broadcast;
  const uint64_t blocks = bytes * static_cast<uint32_t>(one_message ? 1 : members) / kBytesPerBlock;
  return blocks < 1 ? 1 : (blocks < available ? static_cast<uint32_t>(blocks) : available);
}

}  // namespace heddle::detail
