// Shared memory that a caller lends to a collective, which opens the fabric and bulk routes to it.
#pragma once

#include <heddle/groups.cuh>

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

/// `kBytes` of static shared memory per block, split evenly among the block's groups of the caller's kind.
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
HEDDLE_DEVICE NoStaging staging_for(Group /*group*/, NoStaging none) {
  return none;
}
template <class Group>
HEDDLE_DEVICE Staging staging_for(Group /*group*/, Staging given) {
  return given;
}
template <class Group, uint32_t kBytes>
HEDDLE_DEVICE Staging staging_for(Group /*group*/, StaticStaging<kBytes> /*file*/) {
  // Threads and warps of one block may be in different calls at once, so each gets a part of its own.
  constexpr uint32_t kWidth = Group::scope == abi::Scope::thread      ? 1
                              : Group::scope == abi::Scope::warp      ? kWarpSize
                              : Group::scope == abi::Scope::warpgroup ? 4 * kWarpSize
                                                                      : 1024;
  const uint32_t each = kBytes / ((Block::size() + kWidth - 1) / kWidth) / 16 * 16;
  return {StaticStaging<kBytes>::buffer() + Block::rank() / kWidth * each, each};
}

}  // namespace detail
}  // namespace heddle
