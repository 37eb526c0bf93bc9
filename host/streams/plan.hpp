// The host's choice for a stream collective: the algorithm, and the grid that runs it.
#pragma once

#include <heddle/abi/crossovers.hpp>

#include "runtime/teams/stream_share.hpp"

namespace heddle::host {

/// All that the choice rests on. It is equal on all members.
struct Circumstances {
  abi::Message message;
  abi::Tuning tuning;
  bool lines_serve;        ///< the members map each other, and no staged route is due
  bool pull_serves;        ///< there is a kernel, and the buffers are symmetric and apart
  bool needs_scratch;      ///< a buffer that a direct call shares is not symmetric, or is to be multiplied
  bool on_switch;          ///< the switch would carry the data of a direct call
  uint32_t first_rows;     ///< of the mailbox of block 0
  uint32_t stream_rows;    ///< and of each other
  uint64_t scratch_bytes;  ///< for all blocks together
  uint32_t most_blocks;
  uint32_t most_threads;  ///< of all blocks together
};

struct Plan {
  abi::Algorithm algorithm;
  uint32_t blocks;
  uint32_t threads;
  uint64_t part_bytes;     ///< of the message, for each block; the last may get fewer
  uint32_t scratch_bytes;  ///< for each block
};

/// The switch does the work of all members' loads or stores, so these keep a link busy: 512 KiB in flight at
/// 64 bytes a thread, and twice that in a sum of floats. That leaves the other multiprocessors to the
/// program. Reckoned, not measured.
inline constexpr uint32_t kMostBlocksOnSwitch = 16;

/// What a block takes of a message in one round, of one shot or of two.
inline uint64_t round_bytes(abi::Algorithm algorithm, uint32_t rows, uint32_t members) {
  const uint64_t payload = abi::payload_of(rows);
  return algorithm == abi::Algorithm::one_shot ? payload : payload / 2 * members;
}

/// For a sum that cannot go direct. The smaller the team, the longer lines pay.
bool two_shots_beat_scratch(const Circumstances& circumstances);

Plan plan_for(const Circumstances& circumstances);

/// Calls may run side by side while all but the largest take at most this much of a PE's share of its GPU.
inline constexpr float kMostRoom = 0.875F;

/// The most blocks of a call. Two calls on different teams must be able to run side by side, since members
/// may make them in either order. So only the world's may leave no room.
uint32_t most_blocks_within(const runtime::StreamShare& share, bool is_world);

/// What a call takes of a PE's share of its GPU.
struct Footprint {
  float room;             ///< 0 for a lone block, which is never held back
  bool hands_on_at_once;  ///< the next kernel may wait beside it, and take as much again
};
Footprint footprint_of(const Plan& plan, const runtime::StreamShare& share, bool is_world);

}  // namespace heddle::host
