// One round's view of a channel's mailbox. The flag travels in the data, so no fence is needed.
//
// A *line* is 16 bytes: two words, each with four bytes of payload under the round's flag. The receiver polls
// until both show it. A buffer is rows of cells, a cell is eight lines, and each sender has one cell in every
// row. So the same line of all senders lies at constant offsets. The first row is for rounds of flags.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/core/wait.cuh>
#include <heddle/primitives/pack.cuh>
#include <heddle/primitives/sides.cuh>

namespace heddle::detail {

using Line = instr::Word16;
inline constexpr uint32_t kLinePayload = 8;
inline constexpr uint32_t kCellLines = abi::kCellBytes / sizeof(Line);

template <class Value>
inline constexpr uint32_t kLinesOf = (sizeof(Value) + kLinePayload - 1) / kLinePayload;
/// As many values as make `kLines`, to have in flight together.
template <class Value, uint32_t kLines>
inline constexpr uint32_t kValuesInFlight = kLinesOf<Value> < kLines ? kLines / kLinesOf<Value> : 1;

/// What one member can send another in a round.
HEDDLE_DEVICE uint32_t lines_of(const Members& members) { return (members.rows() - 1) * kCellLines; }

/// The members with whom a thread deals.
struct AllBut {
  int skipped = -1;
  bool any = true;  ///< false for a thread that only keeps in step with its warp

  /// A bit for each member from `first` on.
  HEDDLE_DEVICE uint32_t bits(int first, int members) const {
    const auto bit = [&](int member) {
      return static_cast<uint32_t>(member - first) < 32 ? 1U << (member - first) : 0;
    };
    return any ? (bit(members) - 1) & ~bit(skipped) : 0;
  }
};

/// Values of any trivially copyable type take whole lines, and `index` counts values. Nothing is checked.
class Mailbox {
 public:
  HEDDLE_DEVICE Mailbox(const Members& members, uint32_t epoch, uint32_t hash, uint32_t opens,
                        bool multicasts)
      : members_(members),
        cell_(members.buffer_cell(epoch)),
        flag_((epoch & state().epoch_mask) | hash),
        opens_(opens),
        multicasts_(multicasts) {}

  HEDDLE_DEVICE int size() const { return members_.size(); }
  HEDDLE_DEVICE int rank() const { return members_.rank(); }
  HEDDLE_DEVICE uint32_t flag() const { return flag_; }
  HEDDLE_DEVICE bool multicasts() const { return multicasts_; }
  HEDDLE_DEVICE WaitFor<abi::Awaited::member> site() const { return {members_.team(), -1, opens_}; }
  /// The same for a whole warp that has sent all it will. Its lanes leave each wait together, for a warp that
  /// splits there stays split, and runs all that follows twice.
  HEDDLE_DEVICE Mailbox in_step(bool whole_warp) const {
    Mailbox same = *this;
    same.in_step_ = whole_warp;
    return same;
  }
  /// The cell of `sender` in the first row, a symmetric address. Only its first word is ever polled.
  HEDDLE_DEVICE uint64_t* flag_cell(int sender) const {
    return reinterpret_cast<uint64_t*>(cell_at(cell_ + sender));
  }

  /// Lines are counted from the second row. `ahead` adds a constant to `index`; whole rows of it cost one
  /// add.
  template <class Copy>
  HEDDLE_DEVICE auto line(int sender, uint32_t index, uint32_t ahead, Copy copy) const {
    index += ahead % kCellLines;
    Line* const cell = reinterpret_cast<Line*>(cell_at(cell_ + (index / kCellLines + 1) * size() + sender));
    return copy(cell + index % kCellLines) + ahead / kCellLines * kCellLines * size();
  }
  HEDDLE_DEVICE const Line* line(int sender, uint32_t index, uint32_t ahead = 0) const {
    return line(sender, index, ahead, [](Line* own) { return instr::as_base(own); });
  }
  HEDDLE_DEVICE int pe(int member) const { return members_.pe(member); }

  template <class Value>
  HEDDLE_DEVICE void send_to_pe(int pe, uint32_t index, const Value& value, bool wanted,
                                uint32_t ahead = 0) const {
    each_line(
        index, ahead, value, [&](Line* own) { return on_pe(own, pe); },
        [&](Line* to, Line bits) { instr::store_relaxed_if(wanted, to, bits); });
  }
  template <class Value>
  HEDDLE_DEVICE void send(int member, uint32_t index, const Value& value, bool wanted = true) const {
    send_to_pe(pe(member), index, value, wanted);
  }
  /// To every member by one store for each word: only a scalar multicast store is indivisible.
  template <class Value>
  HEDDLE_DEVICE void multicast(uint32_t index, const Value& value, uint32_t ahead = 0) const {
    each_line(
        index, ahead, value, [](Line* own) { return own; },
        [&](Line* to, Line bits) {
          const auto words = on_switch(members_.team(), &to->low);
          multimem_store<MemoryOrder::relaxed>(words, bits.low);
          multimem_store<MemoryOrder::relaxed>(words + 1, bits.high);
        });
  }

  /// Sends `value_for(member, wanted)` to each of `whom`, with the loads for a few of them in flight.
  template <class ValueFor>
  HEDDLE_DEVICE void send_each(uint32_t index, AllBut whom, ValueFor value_for) const {
    constexpr int kRun = 4;
    int first = 0;
    HEDDLE_NO_UNROLL
    do {
      const uint32_t wanted = whom.bits(first, size());
      decltype(value_for(0, true)) values[kRun];
      HEDDLE_UNROLL
      for (int b = 0; b < kRun; ++b) values[b] = value_for(first + b, (wanted & 1U << b) != 0);
      HEDDLE_UNROLL
      for (int b = 0; b < kRun; ++b) send(first + b, index, values[b], (wanted & 1U << b) != 0);
      first += kRun;
    } while (first < size());
  }
  /// The switch reaches the skipped member all the same.
  template <class Value>
  HEDDLE_DEVICE void send_all(uint32_t index, const Value& value, AllBut whom) const {
    if (!HEDDLE_UNLIKELY(multicasts_)) {
      send_each(index, whom, [&](int /*member*/, bool /*wanted*/) { return value; });
    } else if (whom.any) {
      multicast(index, value);
    }
  }

  struct Place {
    const Line* line;
    bool wanted;
  };
  /// Waits for the values whose lines are at `place_of(b, l)`, if wanted. The other `values[b]` stay as they
  /// are.
  template <class Value, uint32_t kCount, class PlaceOf>
  HEDDLE_DEVICE void receive(Value (&values)[kCount], PlaceOf place_of) const {
    constexpr uint32_t kLines = kLinesOf<Value>;
    Line seen[kCount * kLines];
    wait_until(
        [&] {  // a line that is not loaded looks as if it had come
          HEDDLE_UNROLL
          for (uint32_t i = 0; i < kCount * kLines; ++i)
            seen[i] = line_of(payload_of(values[i / kLines]).words[i % kLines]);
        },
        [&] {
          HEDDLE_UNROLL
          for (uint32_t i = 0; i < kCount * kLines; ++i) {
            const Place at = place_of(i / kLines, i % kLines);
            instr::load_relaxed_if(at.wanted, seen[i], at.line);
          }
          uint32_t stale = 0;
          HEDDLE_UNROLL
          for (const Line& got : seen) stale |= (flag_of(got.low) ^ flag_) | (flag_of(got.high) ^ flag_);
          return in_step_ ? instr::in_all_lanes(stale == 0) : stale == 0;
        },
        [&] { return site(); });
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kCount; ++b) {
      Payload<Value> payload;
      HEDDLE_UNROLL
      for (uint32_t l = 0; l < kLines; ++l)
        payload.words[l] = seen[b * kLines + l].high << 32 | static_cast<uint32_t>(seen[b * kLines + l].low);
      memcpy(&values[b], &payload, sizeof(Value));
    }
  }
  template <class Value>
  HEDDLE_DEVICE Value receive(int sender, uint32_t index, bool wanted, const Value& otherwise) const {
    Value value[1] = {otherwise};
    receive(value, [&](uint32_t /*b*/, uint32_t l) {
      return Place{line(sender, index * kLinesOf<Value> + l), wanted};
    });
    return value[0];
  }

  /// Calls `take(member, value)` for every member in rank order, and waits for several at once. The value of
  /// one that is not among `whom` is not awaited, but taken to be `own`.
  template <uint32_t kLines = 4, class Value, class Take>
  HEDDLE_DEVICE void receive_all(uint32_t index, AllBut whom, const Value& own, Take take) const {
    constexpr int kRun = kValuesInFlight<Value, kLines>;
    int first = 0;
    HEDDLE_NO_UNROLL
    do {
      Value values[kRun];
      HEDDLE_UNROLL
      for (Value& value : values) value = own;
      const uint32_t wanted = whom.bits(first, size());
      receive(values, [&](uint32_t b, uint32_t l) {
        return Place{line(first, index * kLinesOf<Value> + l) + b * kCellLines, (wanted & 1U << b) != 0};
      });
      HEDDLE_UNROLL
      for (int b = 0; b < kRun; ++b) {
        if (b != 0 && first + b >= size()) break;
        take(first + b, values[b]);
      }
      first += kRun;
    } while (first < size());
  }

  /// Combines all members' values in rank order. Each holds `elements` of T, and perhaps padding.
  template <class T, uint32_t kLines = 4, class Value, class Op>
  HEDDLE_DEVICE Accumulator<T, Op, Value> reduce(uint32_t index, AllBut whom, const Value& own, int elements,
                                                 Op& op) const {
    Accumulator<T, Op, Value> total{};
    receive_all<kLines>(index, whom, own, [&](int member, const Value& value) {
      if (member == 0) total.start(value);
      if (member != 0) total.add(op, value, elements);
    });
    return total;
  }

 private:
  template <class Value>
  using Payload = Pack<kLinesOf<Value> * kLinePayload, kLinePayload>;

  template <class Value>
  HEDDLE_DEVICE static Payload<Value> payload_of(const Value& value) {
    Payload<Value> payload{};
    memcpy(&payload, &value, sizeof value);
    return payload;
  }
  template <class Value, class Copy, class Store>
  HEDDLE_DEVICE void each_line(uint32_t index, uint32_t ahead, const Value& value, Copy copy,
                               Store store) const {
    const Payload<Value> payload = payload_of(value);
    HEDDLE_UNROLL
    for (uint32_t l = 0; l < kLinesOf<Value>; ++l)
      store(line(rank(), index * kLinesOf<Value> + l, ahead * kLinesOf<Value>, copy),
            line_of(payload.words[l]));
  }
  HEDDLE_DEVICE Line line_of(uint64_t payload) const {
    return {flagged(static_cast<uint32_t>(payload), flag_),
            flagged(static_cast<uint32_t>(payload >> 32), flag_)};
  }

  Members members_;
  uint32_t cell_;
  uint32_t flag_;
  uint32_t opens_;
  bool multicasts_;
  bool in_step_ = false;
};

/// Zeroes this member's cells in the buffer of a round, on every member. A flag holds only the low bits of
/// its epoch, so a line that no message has touched since those last came round would otherwise pass for new.
template <class Group>
HEDDLE_DEVICE void scrub(Group group, Team team, uint32_t epoch) {
  const Members members(Team(instr::opaque(team.handle()), instr::opaque(team.channel())));  // a cold path
  const uint32_t own_cell = members.buffer_cell(epoch) + members.rank();
  HEDDLE_NO_UNROLL
  for (int member = 0; member <= members.size(); ++member) {
    // Before and after: lines go by the switch, and these zeros by peer.
    if (members.has(abi::kMulticast) && (member == 0 || member == members.size())) instr::fence_alias();
    HEDDLE_NO_UNROLL
    for (const uint32_t i : Turns(instr::opaque(group.rank()), group.size(),
                                  member < members.size() ? members.rows() * kCellLines : 0)) {
      Line* const cell = reinterpret_cast<Line*>(cell_at(own_cell + i / kCellLines * members.size()));
      // Behind the flag, a member keeps the notes that it is about to send.
      if (i == 0 || i >= kCellLines) instr::store_relaxed(members.on(member, cell + i % kCellLines), Line{});
    }
  }
  instr::fence_acq_rel();  // the zeros before this round's lines, and the last scrub's before later polls
  group.sync();            // another thread may send on a line that this one zeroed
}

}  // namespace heddle::detail
