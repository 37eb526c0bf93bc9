// Kernels that hold a channel for many steps, and write down all that they see.
#pragma once

#include <heddle/abi/call.hpp>

#include "tests/channel/values.hpp"

namespace heddle::test {

struct Holder {
  abi::Scope scope;
  uint32_t threads;
  int team;
  int channel;
  int late_rank;
  uint32_t first_step;  ///< makes the data differ from that of earlier kernels
  uint32_t steps;
};

/// The pairs of lines that one member can send another in a round. Collective over the team.
uint32_t lines_of_mailbox(int team, int channel);

/// Each thread puts a word to the next member's `inbox[step][thread]`, and after the barrier copies that of
/// the next thread to `seen`. The ranks in `lone_ranks` call heddle::barrier in place of arrive and wait.
void put_and_meet(const Holder& holder, uint32_t lone_ranks, uint64_t* inbox, uint64_t* seen);

/// The same for one step, in which the late member arrives only once every other has given up twice.
/// `gave_up` is a symmetric zero. `successes[thread]` counts those two waits that returned true.
void give_up_and_wait_again(const Holder& holder, uint64_t* gave_up, uint64_t* inbox, uint64_t* seen,
                            uint32_t* successes);

/// In each step a member passes on what it got in the last. Writes `seen[step][count]`.
void pass_round_the_ring(const Holder& holder, uint32_t count, FortyBytes* seen);

/// Writes `heard[step][member][count]` and `totals[step][count]`.
void send_to_all(const Holder& holder, uint32_t count, TwoWords* heard, TwoWords* totals);

/// Writes `seen[step][2 + members][thread]`: the reduction, the broadcast from `step % members`, and each
/// member's value. They are Constructed for a thread, ThreeBytes for a warp and FortyBytes for a block.
void exchange_values(const Holder& holder, void* seen);

}  // namespace heddle::test
