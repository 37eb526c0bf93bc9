// How the threads of a group divide the units of a round among them. Neighbours take neighbouring units, so
// that accesses coalesce, and threads beyond the units split the members.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle::detail {

/// The one unit of one member that a thread moves, if the group has a thread for each. That is the shortest
/// way.
struct OneEach {
  bool suffices;
  bool exists;
  int member;
  uint32_t unit;

  template <class Group>
  HEDDLE_DEVICE OneEach(Group group, int members, uint32_t units) {
    const uint32_t shift = instr::ceil_log2(units);
    suffices = Group::scope != abi::Scope::thread && static_cast<uint32_t>(members) <= group.size() >> shift;
    member = static_cast<int>(group.rank() >> shift);
    unit = group.rank() - (member << shift);
    exists = all_of(member < members, unit < units);
  }
};

/// Calls `visit(first_member, unit)` for every unit and every run of `kRun` members.
template <uint32_t kRun, class Group, class Visit>
HEDDLE_DEVICE void for_runs(Group group, int members, uint32_t units, Visit visit) {
  const uint32_t shift = instr::ceil_log2(units);
  HEDDLE_NO_UNROLL
  for (const uint32_t turn : share_of(group, (members + kRun - 1) / kRun << shift)) {
    const uint32_t unit = turn & ((1U << shift) - 1);
    if (unit < units) visit(static_cast<int>((turn >> shift) * kRun), unit);
  }
}

/// Sends every other member `value_for(member, unit)`, at `first_index + unit`, with several loads in flight.
template <class Value, class Group, class ValueFor>
HEDDLE_DEVICE void scatter(Group group, const Mailbox& mailbox, uint32_t first_index, uint32_t units,
                           ValueFor value_for) {
  constexpr int kRun = kValuesInFlight<Value>;
  for_runs<kRun>(group, mailbox.size(), units, [&](int first, uint32_t unit) {
    const auto wanted = [&](int b) {
      return all_of(first + b < mailbox.size(), first + b != mailbox.rank());
    };
    Value values[kRun] = {};
    HEDDLE_UNROLL
    for (int b = 0; b < kRun; ++b) {
      if (wanted(b)) values[b] = value_for(first + b, unit);
    }
    HEDDLE_UNROLL
    for (int b = 0; b < kRun; ++b) {
      if (wanted(b)) mailbox.send(first + b, first_index + unit, values[b]);
    }
  });
}

/// Calls `take(member, unit, value)` with what every other member sent.
template <class Value, class Group, class Take>
HEDDLE_DEVICE void gather(Group group, const Mailbox& mailbox, uint32_t units, Take take) {
  for_runs<kValuesInFlight<Value>>(group, mailbox.size(), units, [&](int first, uint32_t unit) {
    mailbox.receive_some(first, unit, mailbox.rank(), Value{}, [&](int member, const Value& value) {
      if (member != mailbox.rank()) take(member, unit, value);
    });
  });
}

/// Calls `take(unit, value)` with what `sender` sent. A thread waits for units that lie a row apart.
template <class Value, class Group, class Take>
HEDDLE_DEVICE void receive_from(Group group, const Mailbox& mailbox, int sender, uint32_t units, Take take) {
  constexpr uint32_t kRun = kValuesInFlight<Value>;
  constexpr uint32_t kTile = kRun * kCellLines;
  HEDDLE_NO_UNROLL
  for (const uint32_t turn : share_of(group, (units + kTile - 1) / kTile * kCellLines)) {
    const uint32_t first = turn / kCellLines * kTile + turn % kCellLines;
    const auto wanted = [&](uint32_t b) { return first + b * kCellLines < units; };
    Value values[kRun] = {};
    mailbox.receive<true>(values, sender, first, wanted);
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kRun; ++b) {
      if (wanted(b)) take(first + b * kCellLines, values[b]);
    }
  }
}

}  // namespace heddle::detail
