// How a group moves many units in a round. A thread takes a *tile* of several at once, so that their loads
// are in flight together, and neighbours take neighbouring units, so that accesses coalesce.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle::detail {

/// `Value` is a unit of T, or the results of one.
template <class Group, class T, class Value = Unit<T>, uint32_t kLinesInFlight = 2>
class Tile {
  static constexpr uint32_t kAbreast = Group::scope == abi::Scope::thread ? 1 : kWarpSize;

 public:
  static constexpr uint32_t kUnits = kValuesInFlight<Value, kLinesInFlight>;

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
  HEDDLE_DEVICE void send_to_others(const Mailbox& mailbox) const {
    if (mailbox.multicasts()) {
      HEDDLE_UNROLL
      for (uint32_t b = 0; b < kUnits; ++b) {
        if (has(b)) mailbox.multicast(first_, values[b], b * kAbreast);
      }
      return;
    }
    HEDDLE_NO_UNROLL
    for (int other = 0; other < mailbox.size() - 1; ++other)
      send(mailbox, other + (other < mailbox.rank() ? 0 : 1));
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

/// Calls `visit(turn, tile)` for every tile of `turns` runs of units, spread over the group.
template <class Tile, class Group, class Visit>
HEDDLE_DEVICE void for_tiles(Group group, int turns, uint32_t units, Visit visit) {
  const uint32_t tiles = Tile::count(units);
  int turn = 0;
  HEDDLE_NO_UNROLL
  for (uint32_t index = instr::opaque(group.rank());; index += group.size()) {
    HEDDLE_NO_UNROLL
    for (; index >= tiles && turn < turns; index -= tiles) ++turn;
    if (turn >= turns) return;
    Tile tile(index, units);
    visit(turn, tile);
  }
}

/// The same with `visit(member, tile)` for every other member, from the right-hand neighbour on.
template <class Tile, class Group, class Visit>
HEDDLE_DEVICE void for_tiles_of_others(Group group, const Members& members, uint32_t units, Visit visit) {
  for_tiles<Tile>(group, members.size() - 1, units,
                  [&](int other, Tile& tile) { visit(members.after(other + 1), tile); });
}

}  // namespace heddle::detail
