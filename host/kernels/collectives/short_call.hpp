// The usual stream call: a sum of floats or a copy, in whole words or packs, in a team that has
// `abi::kSmall`.
//
// A kernel starts with cold instruction and constant caches, so a short one spends most of its time fetching
// itself. For these the host works out every address, and a kernel is a few hundred instructions in a row.
#pragma once

#include <heddle/abi/state.hpp>

namespace heddle::host {

/// What a thread of the direct kernels moves at once.
inline constexpr uint32_t kPackBytes = 16;

/// Where the state of a block's channel lies. That of block b lies b channels further on.
struct ChannelPlace {
  abi::Progress* progress;
  char* mailbox;
  abi::ChannelState* state;
  abi::Call* record;
  uint32_t buffer_bytes;
  int channel;
};

struct ShortCall {
  char* dst;
  const char* src;
  uint64_t bytes;       ///< of the message or of a member's block. Pull and direct: that this PE moves
  uint64_t part_bytes;  ///< what a block takes of those, except in pull and direct
  uint32_t peer_step;
  uint32_t hash;
  uint32_t epoch_mask;
  int size;
  int rank;
  int team;
  bool hands_on_at_once;
  bool writes_to_all;
  int64_t to_switch;  ///< from an address to its multicast one; 0 to send by peer
  ChannelPlace first;
  ChannelPlace others;
  abi::Call call;
  char* scratch;  ///< of block 0; the others' follow
  uint32_t scratch_bytes;
  uint32_t piece_bytes;  ///< what a block takes through half of its scratch
  abi::State state;      ///< only for what is cold
};

using ShortKernel = void (*)(ShortCall);

/// Each gives null for what it does not hold. `type` counts only for reductions, which are sums.
ShortKernel short_shot_kernel(abi::Kind kind, abi::Type type, int members);
/// For a reduce among more than two.
ShortKernel short_two_shots_kernel(abi::Kind kind, abi::Type type, int members);
/// Pull and direct, on the peer route: sums, fcollect and alltoall.
ShortKernel short_direct_kernel(abi::Kind kind, abi::Type type, int members);
/// The same through scratch, for whole packs. `aligned` says whether this member's buffers start at one.
ShortKernel short_scratch_kernel(abi::Kind kind, abi::Type type, int members, bool aligned);

}  // namespace heddle::host
