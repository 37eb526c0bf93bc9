// The mailbox of mailbox.cuh, for a small team whose members lie evenly apart. A thread deals with all
// members in unrolled code, since a short call's latency is its instructions.
#pragma once

#include <heddle/channel/mailbox.cuh>

namespace heddle::detail {

/// Values are units of two lines. The team has from `kLeast` to `kMost` members.
template <int kLeast, int kMost>
struct ShortMailbox {
  using Unit = Values<uint32_t, 2>;

  char* buffer;        ///< this member's, of this round
  char* on_switch;     ///< its multicast address, or null to send by peer
  uint32_t peer_step;  ///< from one member's address to the next one's, in its upper half
  uint32_t flag;
  int size;
  int rank;

  static constexpr int kMostMembers = kMost;

  /// Calls `start(member, exists)` for all members in rank order, and then `finish` for all. So what one
  /// starts is in flight with the rest. They go in runs that double the count; the last run may overshoot.
  template <int kFirst = 0, class Start, class Finish>
  HEDDLE_DEVICE void for_members(Start start, Finish finish) const {
    constexpr int kEnd = kFirst == 0 ? 2 : 2 * kFirst;
    HEDDLE_UNROLL
    for (int member = kFirst; member < kEnd; ++member) start(member, member == kFirst || has(member));
    if constexpr (kEnd < kMost) {
      if (has(kEnd)) for_members<kEnd>(start, finish);
    }
    HEDDLE_UNROLL
    for (int member = kFirst; member < kEnd; ++member) finish(member, member == kFirst || has(member));
  }
  template <class Visit>
  HEDDLE_DEVICE void for_members(Visit visit) const {
    for_members(visit, [](int /*member*/, bool /*exists*/) {});
  }

  template <class T>
  HEDDLE_DEVICE T* on(int member, T* symmetric) const {
    const uint32_t distance = static_cast<uint32_t>(member - rank) * peer_step;
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(symmetric) + (uint64_t{distance} << 32));
  }

  HEDDLE_DEVICE void send(int member, uint32_t index, const Unit& value, bool wanted) const {
    const Line lines[] = {line_of(value, 0), line_of(value, 1)};
    instr::store_relaxed_if<2>(wanted, on(member, place(buffer, rank, index)), lines);
  }
  HEDDLE_DEVICE bool multicasts() const { return instr::kHasMultimem && on_switch != nullptr; }
  HEDDLE_DEVICE void multicast(uint32_t index, const Unit& value, bool wanted) const {
    const Multicast<Line> to(place(on_switch, rank, index));
    if (wanted) multimem_store<MemoryOrder::relaxed>(to, line_of(value, 0));
    if (wanted) multimem_store<MemoryOrder::relaxed>(to + 1, line_of(value, 1));
  }
  /// This member included.
  HEDDLE_DEVICE void send_all(uint32_t index, const Unit& value, bool wanted) const {
    if (HEDDLE_UNLIKELY(multicasts())) return multicast(index, value, wanted);
    for_members([&](int member, bool exists) { send(member, index, value, all_of(wanted, exists)); });
  }

  // One poll. The second line of a unit counts only if it is `whole`, since a sender may have cut the message
  // otherwise.

  HEDDLE_DEVICE bool try_receive(Unit& value, int sender, uint32_t index, bool whole) const {
    Staleness stale;
    value = unpack(load(place(buffer, sender, index)), stale);
    return stale.is_none(whole);
  }
  HEDDLE_DEVICE bool try_receive_all(Unit (&values)[kMost], uint32_t index, bool whole) const {
    const Line* const first = instr::as_base(place(buffer, 0, index));
    instr::Word16 seen[kMost];
    Staleness stale;
    for_members(
        [&](int member, bool exists) { seen[member] = load(first + (exists ? member : 0) * kCellLines); },
        [&](int member, bool /*exists*/) { values[member] = unpack(seen[member], stale); });
    return stale.is_none(whole);
  }

 private:
  /// The bits in which first and second lines differ from the round's flag.
  struct Staleness {
    uint32_t first = 0;
    uint32_t second = 0;
    HEDDLE_DEVICE bool is_none(bool whole) const { return (first | (whole ? second : 0)) == 0; }
  };

  HEDDLE_DEVICE bool has(int member) const { return member < kLeast || member < size; }

  HEDDLE_DEVICE static instr::Word16 load(const Line* lines) {
    return instr::load_relaxed(reinterpret_cast<const instr::Word16*>(lines));
  }
  HEDDLE_DEVICE Unit unpack(instr::Word16 lines, Staleness& stale) const {
    stale.first |= flag_of(lines.low) ^ flag;
    stale.second |= flag_of(lines.high) ^ flag;
    return {{lines.high << 32 | static_cast<uint32_t>(lines.low)}};
  }
  HEDDLE_DEVICE Line line_of(const Unit& value, uint32_t word) const {
    return flagged(element_of<uint32_t>(value, word), flag);
  }
  HEDDLE_DEVICE Line* place(char* start, int sender, uint32_t index) const {
    constexpr uint32_t kCellUnits = kCellLines / 2;
    const uint32_t cell = (index / kCellUnits + 1) * size + sender;
    return reinterpret_cast<Line*>(
        start + (cell * abi::kCellBytes + index % kCellUnits * 2 * uint32_t{sizeof(Line)}));
  }
};

}  // namespace heddle::detail
