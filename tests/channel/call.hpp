// One collective in a kernel, with all but its algorithm and its types chosen at run time.
#pragma once

#include <cstddef>
#include <heddle/abi/call.hpp>

namespace heddle::test {

inline constexpr uint32_t kCallStagingBytes = 4096;

/// Memory that the kernel fills from `image` just before the call.
struct Window {
  char* memory;  ///< null for shared memory
  const char* image;
  uint32_t bytes;
};

struct Call {
  abi::Kind kind;
  int team;
  int channel;
  uint32_t blocks;
  uint32_t threads;
  size_t count;
  int root;
  Window dst_window;  ///< copied to `result` after the call
  Window src_window;  ///< overwritten after the call; empty if that is in place
  uint32_t dst_offset;
  uint32_t src_offset;
  char* result;
  bool null_dst;
  bool late;
  bool holds;       ///< `repeated_sum`: through a Channel
  bool by_nvshmem;  ///< a sum under its NVSHMEM name
};

/// Launches a call and waits for it. Elements are uint32_t and reductions sums, unless it says otherwise.
using Form = void(const Call&);

/// Lone calls that name their algorithm: every kind, but for `two_shot` neither alltoall nor reducescatter.
Form one_shot, two_shot, pull, direct;
/// Lone calls that name nothing: reduce, reduce_to_root, broadcast and fcollect.
Form automatic;
/// A sum from a file whose defaults are OneShot and the peer route.
Form with_file_policy;
/// Three sums and a barrier.
Form repeated_sum;
/// All but reduce_to_root from a function to a function, which adds to what the destination holds.
Form with_functions;
/// reduce_to_root and alltoall, with a function as one member's source, another's sink, and a third's
/// neither.
Form with_mixed_sides;
Form grid_sum;
Form staged_sum_to_root;
/// Reduces ThreeBytes with InOrder.
Form staged_three_bytes;

/// Sums bfloat16 values, and writes what the sink is given. With `other` the policy chooses.
void sum_with_epilogue(abi::Algorithm algorithm, int channel, float* sums, const uint16_t* src, size_t count);

}  // namespace heddle::test
