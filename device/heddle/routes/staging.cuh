// Shared memory that a caller lends to a collective, which opens the fabric and bulk routes to it.
#pragma once

#include <heddle/core/groups.cuh>

namespace heddle {

/// A buffer in the calling block's shared memory, aligned to 16, that nothing else uses during the call.
struct Staging {
  void* base;
  uint32_t bytes;
};

/// The fewest bytes that serve a group, for elements of up to 16 bytes. More is faster.
inline constexpr uint32_t kLeastStagingBytes = 256;

/// No shared memory: the staged routes are not even compiled.
struct NoStaging {};

namespace detail {
/// What a stream kernel has: no bytes at all where its team has no use for them.
struct StreamStaging : Staging {};
}  // namespace detail

/// `kBytes` of static shared memory per block, split evenly among its warps for narrower groups.
template <uint32_t kBytes>
struct StaticStaging {
  HEDDLE_DEVICE static char* buffer() {
    __shared__ __align__(128) char bytes[kBytes];
    return bytes;
  }
};

#if defined(HEDDLE_STAGING_BYTES) && HEDDLE_STAGING_BYTES > 0
using FileStaging = StaticStaging<HEDDLE_STAGING_BYTES>;
#else
using FileStaging = NoStaging;
#endif

namespace detail {

template <class Group>
HEDDLE_DEVICE Staging staging_for(Group /*group*/, Staging given) {
  return given;
}

/// The warps of a block may be in different calls at once, so each has a part of the block's memory. A wider
/// group has its warps' parts. A lone thread has its warp's, and takes turns with the other lanes, move by
/// move.
template <class Group>
HEDDLE_DEVICE Staging part_for(Group group, Staging whole) {
  constexpr bool kAlone = Group::scope == abi::Scope::thread;
  const uint32_t each = whole.bytes / ((Block::size() + kWarpSize - 1) / kWarpSize) / 16 * 16;
  const uint32_t first_warp = (Block::rank() - (kAlone ? 0 : group.rank())) / kWarpSize;
  if constexpr (Group::scope == abi::Scope::block) return whole;
  return {static_cast<char*>(whole.base) + first_warp * each,
          (group.size() + kWarpSize - 1) / kWarpSize * each};
}

template <class Group, uint32_t kBytes>
HEDDLE_DEVICE Staging staging_for(Group group, StaticStaging<kBytes> /*file*/) {
  return part_for(group, {StaticStaging<kBytes>::buffer(), kBytes});
}

}  // namespace detail
}  // namespace heddle
