// What kernels tell the host through pinned memory: long waits and failures.
#pragma once

#include <heddle/abi/state.hpp>

namespace heddle::abi {

/// Waits for members and other waits have this many slots each, and waits for a grid's blocks have the last
/// one. So no kind hides another, however many threads are in it.
inline constexpr uint32_t kSlotsEach = 32;
inline constexpr int kWaitSlots = 2 * kSlotsEach + 1;
static_assert(sizeof(Live::wait_ticks) == kWaitSlots * sizeof(uint32_t));
/// Kernels tell the time in ticks of 2^20 ns, which pass for milliseconds in the limits below.
inline constexpr int kTickShift = 20;
/// A wait younger than this is neither published nor aborted.
inline constexpr uint32_t kQuietWaitMs = 200;

enum class Awaited : uint8_t {
  member,   ///< a flag from some member
  blocks,   ///< the other local blocks of a grid-wide call
  value,    ///< a user's variable
  engine,   ///< a bulk or fabric operation
  network,  ///< the proxy: room in its ring or an answer from a PE
  sender,   ///< of a matched transfer
  receiver,
  experts,  ///< a member's tokens or results
};

struct WaitHead {
  uint32_t team : kTeamBits;  ///< only where members or blocks are awaited
  uint32_t awaited : 3;       ///< Awaited
  int32_t place : 18;         ///< there the channel; elsewhere the awaited PE, or -1
};

struct ValueWait {
  uint64_t address;
  uint64_t seen;
  uint64_t wanted;
  Type type;
  uint8_t compare;  ///< NVSHMEM_CMP_*
};

/// Rewritten every few milliseconds while a wait lasts, and never cleared. Each word holds four bytes under
/// the tick in which it was written. One thread at most writes a slot in a tick, so
/// words of one tick belong together, with no lock and no fence.
struct WaitSlot {
  uint64_t since;  ///< the tick in which the wait began
  uint64_t head;
  uint64_t detail[sizeof(Call) / 4];  ///< the Call that awaits members, or a ValueWait
};

enum class Fault : uint32_t {
  none,
  invalid_team,        ///< never made, destroyed, or this PE is no member
  invalid_channel,     ///< value: the channel
  pe_out_of_range,     ///< `call.pe`; value: the size of the team or job
  dst_outside_heap,    ///< `call.dst`; value: the bytes from there
  src_outside_heap,    ///< `call.src`; value: the bytes from there
  invalid_stride,      ///< value: a stride below 1, as int64_t
  overlap,             ///< `call.dst` and `call.src`
  misaligned,          ///< value: the alignment that `call.dst` and `call.src` need
  invalid_operator,    ///< value: the signal operator or comparison
  needs_staging,       ///< the team has endpoints only and the call gave no shared memory
  staging_too_small,   ///< value: the fewest bytes that serve
  unreachable,         ///< no route to `call.pe`
  no_endpoint,         ///< a Session was given an address in no endpoint
  fabric_error,        ///< value: the code in the fabric's error report
  count_overflow,      ///< alltoallv: team rank `call.pe` would write past the destination; value: the end it
                       ///< needs
  not_shared,          ///< value: an address that had to be in shared memory, aligned to 16
  no_fabric_code,      ///< only `fabric.*` would do, and the kernel was built without it
  route_left_out,      ///< value: the Route that the call needs and did not name
  needs_mapping,       ///< the mailbox or the pull algorithm, on a team whose members do not map each other
  channel_in_use,      ///< another group has the channel open; value: the channel
  channel_abandoned,   ///< it was closed in the middle of a round; value: the channel
  round_order,         ///< value: 1 if a round began inside another, 0 if a wait came outside of one
  mailbox_too_small,   ///< value: the lines that a value's place needs; `call.count`: those there are
  sent_other_size,     ///< value: the bytes that PE `call.pe` sends
  sent_on_other_team,  ///< value: the team on which it does
  pair_in_use,         ///< another send to that PE is running, or another receive from it
  short_warp,          ///< value: the threads of a block, which must be whole warps
  invalid_tokens,      ///< value: how many, as int64_t; `call.count`: the most
  invalid_token,       ///< value: its number, as int64_t; `call.pe`: those there are
  invalid_hidden,      ///< value: the length of a row, as int64_t
  missing_buffer,      ///< one that a fused operation needs is null
  invalid_expert,      ///< value: its number, for token `call.pe`; `call.count`: those there are
  repeated_expert,     ///< value: one that a member's tokens name more often than there may be tokens
  over_capacity,       ///< value: the rows that a dispatch brings; `call.count`: the capacity
  out_of_turn,         ///< value: the ExpertPhase that the exchange is in
  other_turn,          ///< PE `call.pe` dispatches where this one combines, or the other way round
  global_exit,         ///< not a fault; value: the status
};

/// The first failure of this PE. `fault` is written last, with release.
struct FailureReport {
  Fault fault;
  int32_t team;
  uint64_t value;
  Call call;
};

struct Reports {
  uint32_t
      must_exit;  ///< the job is ending, and waiting threads are to make room for the kernel that ends it
  FailureReport failure;
  WaitSlot waits[kWaitSlots];
};

}  // namespace heddle::abi
