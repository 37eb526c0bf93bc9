// How a group moves many units in a round. A thread takes a *tile* of several at once, so that their loads
// are in flight together, and neighbours take neighbouring units, so that accesses coalesce.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle::detail {

template <class Group, class Value>
class Tile {
  static constexpr uint32_t kAbreast = Group::scope == abi::Scope::thread ? 1 : kWarpSize;

 public:
  static constexpr uint32_t kUnits = kValuesInFlight<Value>;

  /// The tiles of all threads together.
  HEDDLE_DEVICE static uint32_t count(uint32_t units) {
    return ((units - 1) / (kUnits * kAbreast) + 1) * kAbreast;
  }
  HEDDLE_DEVICE Tile(uint32_t index, uint32_t units)
      : first_(index / kAbreast * (kUnits * kAbreast) + index % kAbreast), units_(units) {}

  /// Calls `visit(unit, value, exists)` for each of the tile's units.
  template <class Visit>
  HEDDLE_DEVICE void each(Visit visit) {
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kUnits; ++b) visit(unit(b), values[b], unit(b) < units_);
  }
  HEDDLE_DEVICE uint32_t unit(uint32_t b) const { return first_ + b * kAbreast; }

  template <class UnitAt>
  HEDDLE_DEVICE void load(UnitAt unit_at) {
    each([&](uint32_t unit, Value& value, bool exists) { value = unit_at(unit, exists); });
  }
  HEDDLE_DEVICE void send(const Mailbox& mailbox, int member, uint32_t first_index = 0) {
    const int pe = mailbox.pe(member);
    each([&](uint32_t unit, Value& value, bool exists) { mailbox.send_to_pe(pe, first_index + unit, value, exists); });
  }
  HEDDLE_DEVICE void send_to_others(const Mailbox& mailbox) {
    if (mailbox.multicasts()) {
      return each([&](uint32_t unit, Value& value, bool exists) {
        if (exists) mailbox.multicast(unit, value);
      });
    }
    HEDDLE_NO_UNROLL
    for (int other = 0; other < mailbox.size() - 1; ++other)
      send(mailbox, other + (other < mailbox.rank() ? 0 : 1));
  }
  HEDDLE_DEVICE void receive(const Mailbox& mailbox, int sender) {
    mailbox.in_step(kAbreast > 1).receive(values, [&](uint32_t b, uint32_t l) { return Mailbox::Place{mailbox.line(sender, unit(b) * kLinesOf<Value> + l), unit(b) < units_}; });
  }

  Value values[kUnits] = {};

 private:
  uint32_t first_;
  uint32_t units_;
};

/// Calls `visit(member, tile)` for every tile of `members` members, spread over the group.
template <class Value, class Group, class Visit>
HEDDLE_DEVICE void for_tiles(Group group, int members, uint32_t units, Visit visit) {
  const uint32_t tiles = Tile<Group, Value>::count(units);
  int member = 0;
  HEDDLE_NO_UNROLL
  for (uint32_t index = group.rank();; index += group.size()) {
    HEDDLE_NO_UNROLL
    for (; index >= tiles && member < members; index -= tiles) ++member;
    if (member >= members) return;
    Tile<Group, Value> tile(index, units);
    visit(member, tile);
  }
}

/// The same for every member but the caller's, from its right-hand neighbour on.
template <class Value, class Group, class Visit>
HEDDLE_DEVICE void for_tiles_of_others(Group group, const Members& members, uint32_t units, Visit visit) {
  for_tiles<Value>(group, members.size() - 1, units,
                   [&](int other, Tile<Group, Value>& tile) { visit(members.after(other + 1), tile); });
}

}  // namespace heddle::detail
