// The mailbox of mailbox.cuh, for a small team whose members lie evenly apart. A thread deals with all
// members in unrolled code, since a short call's latency is its instructions.
#pragma once

#include <heddle/channel/mailbox.cuh>

namespace heddle::detail {

/// Where a sender's unit of two lines lies in a buffer, in bytes.
HEDDLE_DEVICE uint32_t place_of_unit(int members, int sender, uint32_t index) {
  constexpr uint32_t kCellUnits = kCellLines / 2;
  const uint32_t cell = (index / kCellUnits + 1) * members + sender;
  return cell * abi::kCellBytes + index % kCellUnits * 2 * uint32_t{sizeof(Line)};
}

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
    // By way of the first member's, so that one instruction finds each of the others.
    return instr::add_to_upper_half(instr::add_to_upper_half(symmetric, (0U - rank) * peer_step),
                                    member * peer_step);
  }

  HEDDLE_DEVICE void send_to(Line* lines, const Unit& value, bool wanted) const {
    const Line sent[] = {line_of(value, 0), line_of(value, 1)};
    instr::store_relaxed_if<2>(wanted, lines, sent);
  }
  HEDDLE_DEVICE void send(int member, uint32_t index, const Unit& value, bool wanted) const {
    send_to(on(member, place(buffer, rank, index)), value, wanted);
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

  /// Where a sender's unit arrives. The next sender's lies a cell further on.
  HEDDLE_DEVICE Line* lines_from(int sender, uint32_t index) const { return place(buffer, sender, index); }

  // These wait as `rounds` does. The second line of a unit counts only if it is `whole`, since a sender may
  // have cut the message otherwise.

  /// Unless `wanted`, it gives any bits and only keeps in step with its warp.
  template <class Rounds>
  HEDDLE_DEVICE Unit receive_from(const Rounds& rounds, const Line* lines, bool whole, bool wanted) const {
    instr::Word16 seen;
    rounds.wait_in_step([&] {
      seen = instr::load_relaxed(reinterpret_cast<const instr::Word16*>(lines));
      return any_of(!wanted, all_of(flag_of(seen.low) == flag, any_of(flag_of(seen.high) == flag, !whole)));
    });
    return unit_of(seen.low, seen.high);
  }
  template <class Rounds>
  HEDDLE_DEVICE Unit receive(const Rounds& rounds, int sender, uint32_t index, bool whole) const {
    return receive_from(rounds, place(buffer, sender, index), whole, true);
  }
  /// The unit at each `address(i)` that is `wanted(i)`, in one wait. The others are zeros.
  /// `kSparesRegisters`: up to 10, by keeping nothing from one poll to the next, which makes each longer.
  template <bool kSparesRegisters = false, class Rounds, int kCount, class Address, class Wanted>
  HEDDLE_DEVICE void receive_at(const Rounds& rounds, Unit (&values)[kCount], Address address, Wanted wanted,
                                bool whole) const {
    Line seen[kCount][2];  // those that are not loaded look as if they had come
    const auto preset = [&] {
      HEDDLE_UNROLL
      for (auto& lines : seen) lines[0] = lines[1] = flagged(0, flag);
    };
    if constexpr (!kSparesRegisters) preset();
    rounds.wait_in_step([&] {
      if constexpr (kSparesRegisters) preset();
      HEDDLE_UNROLL
      for (int i = 0; i < kCount; ++i) instr::load_relaxed_if<2>(wanted(i), seen[i], address(i));
      uint32_t stale[2] = {};
      HEDDLE_UNROLL
      for (const auto& lines : seen)
        stale[0] |= flag_of(lines[0]) ^ flag, stale[1] |= flag_of(lines[1]) ^ flag;
      return all_of(stale[0] == 0, any_of(stale[1] == 0, !whole));
    });
    HEDDLE_UNROLL
    for (int i = 0; i < kCount; ++i) values[i] = unit_of(seen[i][0], seen[i][1]);
  }
  template <bool kSparesRegisters = false, class Rounds>
  HEDDLE_DEVICE void receive_all(const Rounds& rounds, Unit (&values)[kMost], uint32_t index,
                                 bool whole) const {
    const Line* const first = instr::as_base(place(buffer, 0, index));
    receive_at<kSparesRegisters>(
        rounds, values, [&](int member) { return first + member * kCellLines; },
        [&](int member) { return has(member); }, whole);
  }

 private:
  HEDDLE_DEVICE bool has(int member) const { return member < kLeast || member < size; }

  HEDDLE_DEVICE static Unit unit_of(Line first, Line second) {
    return {{second << 32 | static_cast<uint32_t>(first)}};
  }
  HEDDLE_DEVICE Line line_of(const Unit& value, uint32_t word) const {
    return flagged(element_of<uint32_t>(value, word), flag);
  }
  HEDDLE_DEVICE Line* place(char* start, int sender, uint32_t index) const {
    return reinterpret_cast<Line*>(start + place_of_unit(size, sender, index));
  }
};

}  // namespace heddle::detail
