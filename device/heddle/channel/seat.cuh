// A thread's part in the short calls on a channel. A lone call works it out, and an open channel keeps it.
#pragma once

#include <heddle/abi/crossovers.hpp>
#include <heddle/channel/short_mailbox.cuh>

namespace heddle::detail {

/// Short messages go in units of two lines. The shortest have a lane for each pair of a unit and a member: a
/// warp has a run of units for each member in turn, so that neighbours make one request of memory.
struct Seat {
  static constexpr uint32_t kTooMany = 1 << 15;  ///< bytes for a short call

  /// The whole warps that have such lanes: four at most for each scheduler, since they take turns.
  template <class Group>
  HEDDLE_DEVICE static uint32_t lane_warps(Group group) {
    return least(group.size() / kWarpSize, 16U);
  }
  HEDDLE_DEVICE static uint32_t run_bits(const Members& members) {
    return 5 - least(members.rank_bits(), 5U);
  }

  template <class Group>
  HEDDLE_DEVICE Seat(Group group, const Members& members)
      : most_of_message(most_bytes(members, abi::Kind::reduce, Group::scope)),
        most_of_block(most_bytes(members, abi::Kind::alltoall, Group::scope)),
        lane_units(lane_warps(group) << run_bits(members)) {
    const uint32_t thread = group.rank();
    const uint32_t warp = Group::scope <= abi::Scope::warp ? 0 : thread / kWarpSize;
    first_unit = warp << (warp < lane_warps(group) ? run_bits(members) : 5);
    const auto own_member = static_cast<int>(thread % kWarpSize >> run_bits(members));
    more_units = warp < lane_warps(group) ? lane_units - first_unit : 0;
    idle_units = (warp + 1) * kWarpSize < group.size() ? first_unit : 0;
    unit = own_member < members.size() ? first_unit + (thread & ((1U << run_bits(members)) - 1)) : kTooMany;
    member = least(own_member, members.size() - 1);
    buffer_bytes = (members.buffer_cell(1) - members.buffer_cell(0)) * abi::kCellBytes;
    char* const buffer = cell_at(members.buffer_cell(0));
    sent = spans_away(buffer + place_of_unit(members.size(), members.rank(), unit),
                      (member - members.rank()) * members.pe_stride());
    polled = buffer + place_of_unit(members.size(), member, unit);
  }

  /// The same for an open channel. Else the compiler would work these out again in every call.
  HEDDLE_DEVICE Seat kept() const {
    Seat same = *this;
    same.more_units = instr::opaque(more_units);
    same.buffer_bytes = instr::opaque(buffer_bytes);
    return same;
  }

  /// Whether the lanes suffice for a message, and this warp has some of them.
  HEDDLE_DEVICE bool has_lanes_for(uint32_t last_unit) const { return last_unit - first_unit < more_units; }
  HEDDLE_DEVICE uint32_t most_bytes(abi::Kind kind) const {
    return abi::row_of(kind).has_one_message() ? most_of_message : most_of_block;
  }

  uint32_t most_of_message;  ///< bytes of a short call with one message; 0 if the team has no short calls
  uint32_t most_of_block;    ///< the same of one with a block for each member
  uint32_t lane_units;       ///< for which the group has lanes
  uint32_t first_unit;       ///< of this warp
  uint32_t more_units;       ///< from there to `lane_units`
  uint32_t idle_units;       ///< up to which this warp has nothing to do. The last one keeps the records
  uint32_t unit;             ///< of this lane, or beyond any message if the team lacks its member
  int member;
  char* sent;             ///< where that member takes the unit in even rounds
  char* polled;           ///< where that member's unit arrives then
  uint32_t buffer_bytes;  ///< from there to the same places in odd rounds

 private:
  HEDDLE_DEVICE static uint32_t most_bytes(const Members& members, abi::Kind kind, abi::Scope scope) {
    const uint32_t limit =
        abi::one_shot_limit(state().tuning, kind, scope) >> greatest(members.rank_bits(), 2U);
    return members.has(abi::kSmall) ? least(least(limit, abi::payload_of(members.rows())), kTooMany - 1) : 0;
  }
};

}  // namespace heddle::detail
