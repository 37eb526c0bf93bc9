// NVSHMEM's calls from a block that has lent shared memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <heddle/abi/call.hpp>

namespace heddle::test {

inline constexpr uint32_t kLendingThreads = 64;
inline constexpr uint32_t kMostSharedData = 4096;
inline constexpr uint32_t kMostLentBytes = 4096;
/// What each of these kernels is launched with.
inline constexpr size_t kLendingSharedBytes = kMostLentBytes + kMostSharedData + 16;

struct LentTransfer {
  abi::Kind kind;  ///< put, get or put_signal
  abi::Scope scope;
  bool blocking;
  unsigned char* local;
  unsigned char* symmetric;
  size_t bytes;
  int pe;
  int shared_offset =
      0;  ///< the local side passes through shared memory from there on, unless it is negative
  uint32_t lent_bytes = kMostLentBytes;
  uint64_t* signal = nullptr;  ///< gets 5 added, and its neighbour is set to 7
  int* outcome = nullptr;
};

/// Makes the transfer, completes it, and overwrites a source in shared memory as soon as that is allowed.
/// `outcome`, if given, is whether a get's first byte had come when the call returned.
void (*lending_kernel())(LentTransfer);

/// The same for a block's put by the TMA transport, on pointers or on endpoints. `outcome` is its status.
void (*engine_kernel(bool by_endpoints))(LentTransfer);

/// Sums `bytes` of ints from `symmetric` into the next as many, by a block. Then one warp makes a barrier.
void (*lending_sum_kernel())(LentTransfer);

}  // namespace heddle::test
