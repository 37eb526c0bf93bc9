// How a group moves the slices of two shots. A thread takes a *tile* of several at once, so that their loads
// are in flight together, and neighbours take neighbouring units, so that accesses coalesce.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle::detail {

/// `Value` is a unit of T, or the results of one.
template <class Group, class T, class Value = Unit<T>>
class Tile {
  static constexpr uint32_t kAbreast = Group::scope == abi::Scope::thread ? 1 : kWarpSize;

 public:
  /// More would take a kernel past 64 registers.
  static constexpr uint32_t kUnits = (kValuesInFlight<Value> + 1) / 2;

  /// The tiles of all threads together.
  HEDDLE_DEVICE static uint32_t count(uint32_t units) {
    return ((units - 1) / (kUnits * kAbreast) + 1) * kAbreast;
  }
  HEDDLE_DEVICE Tile(uint32_t index, uint32_t units)
      : first_(index / kAbreast * (kUnits * kAbreast) + index % kAbreast),
        left_(static_cast<int>(units - first_)) {}

  /// Where the tile starts, in a run of units that starts at `run`.
  HEDDLE_DEVICE Place within(Place run) const {
    return run.after(static_cast<int>(first_ * kUnitElements<T>)).at_most(left_ * int{kUnitElements<T>});
  }
  /// Calls `visit(b, place)` for each unit of a tile that starts at `start`.
  template <class Visit>
  HEDDLE_DEVICE static void each(Place start, Visit visit) {
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kUnits; ++b)
      visit(b, start.after(static_cast<int>(b * kAbreast * kUnitElements<T>)));
  }

  template <class Source>
  HEDDLE_DEVICE void load(Source source, Place run) {
    each(within(run), [&](uint32_t b, Place place) { values[b] = read<T>(source, place); });
  }
  template <class Result, class Sink>
  HEDDLE_DEVICE void store(Sink sink, Place run) const {
    each(within(run), [&](uint32_t b, Place place) { write<Result>(sink, place, values[b]); });
  }

  HEDDLE_DEVICE void send(const Mailbox& mailbox, int member, uint32_t first_index = 0) const {
    const int pe = mailbox.pe(member);
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kUnits; ++b)
      mailbox.send_to_pe(pe, first_index + first_, values[b], has(b), b * kAbreast);
  }
  HEDDLE_DEVICE void receive(const Mailbox& mailbox, int sender) {
    constexpr uint32_t kLines = kLinesOf<Value>;
    HEDDLE_UNROLL
    for (Value& value : values) value = {};
    mailbox.in_step(kAbreast > 1).receive(values, [&](uint32_t b, uint32_t l) {
      return Mailbox::Place{mailbox.line(sender, first_ * kLines + l, b * kAbreast * kLines), has(b)};
    });
  }

  Value values[kUnits];

 private:
  HEDDLE_DEVICE bool has(uint32_t b) const { return static_cast<int>(b * kAbreast) < left_; }

  uint32_t first_;
  int left_;  ///< units of the run, from the first of this tile on
};

/// Calls `visit(member, tile)` for every tile of every other member, from the right-hand neighbour on, spread
/// over the group.
template <class Tile, class Group, class Visit>
HEDDLE_DEVICE void for_tiles_of_others(Group group, const Members& members, uint32_t units, Visit visit) {
  const uint32_t tiles = Tile::count(units);
  int steps = 1;
  HEDDLE_NO_UNROLL
  for (uint32_t index = instr::opaque(group.rank());; index += group.size()) {
    HEDDLE_NO_UNROLL
    for (; index >= tiles && steps < members.size(); index -= tiles) ++steps;
    if (steps >= members.size()) return;
    Tile tile(index, units);
    visit(members.after(steps), tile);
  }
}

}  // namespace heddle::detail
