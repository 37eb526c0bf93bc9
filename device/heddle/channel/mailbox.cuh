// One round's view of a channel's mailbox. The flag travels in the data, so no fence is needed.
//
// A *line* is 8 bytes: four of payload under the round's flag. The receiver polls until it shows that.
// A buffer is rows of cells, a cell is 16 lines, and each sender has one cell in every row. So the same line
// of all senders lies at constant offsets. The first row is for rounds of flags.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/core/wait.cuh>
#include <heddle/primitives/pack.cuh>
#include <heddle/primitives/sides.cuh>

namespace heddle::detail {

using Line = uint64_t;
inline constexpr uint32_t kLinePayload = 4;
inline constexpr uint32_t kCellLines = abi::kCellBytes / sizeof(Line);

template <class Value>
inline constexpr uint32_t kLinesOf = (sizeof(Value) + kLinePayload - 1) / kLinePayload;
/// The members whose values a thread polls at once, in 16 registers.
template <class Value>
inline constexpr int kPolledAtOnce = kLinesOf<Value> < 8 ? 8 / kLinesOf<Value> : 1;

/// What one member can send another in a round.
HEDDLE_DEVICE uint32_t lines_of(const Members& members) { return (members.rows() - 1) * kCellLines; }

/// The members with whom a thread deals.
struct AllBut {
  int skipped = -1;
  bool any = true;  ///< false for a thread that only keeps in step with its warp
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
  /// The cell of `sender` in the first row, a symmetric address. Only its first line is ever polled.
  HEDDLE_DEVICE Line* flag_cell(int sender) const { return reinterpret_cast<Line*>(cell_at(cell_ + sender)); }

  template <class Value>
  HEDDLE_DEVICE void send(int member, uint32_t index, const Value& value, bool wanted = true) const {
    const Lines<Value> lines = lines_for(value);
    HEDDLE_UNROLL
    for (uint32_t l = 0; l < kLinesOf<Value>; l += lines.kAbreast)
      instr::store_relaxed_if<Lines<Value>::kAbreast>(
          wanted, members_.on(member, line<Value>(members_.rank(), index, l)), lines.at + l);
  }
  /// Sends to each of `whom`, with the loads for several in flight. `next(wanted)` gives the value for one
  /// member after the other, and is also called for a few that do not exist.
  template <class Next>
  HEDDLE_DEVICE void send_each(uint32_t index, AllBut whom, Next next) const {
    using Value = decltype(next(true));
    if (HEDDLE_UNLIKELY(!members_.is_regular())) {
      return for_runs<1>(whom, [&](int member, uint32_t wanted) {
        send(member, index, next(bit_of(wanted, 0) != 0), bit_of(wanted, 0) != 0);
      });
    }
    constexpr int kRun = kPolledAtOnce<Value>;
    constexpr uint32_t kAbreast = Lines<Value>::kAbreast;
    for_runs<kRun>(whom, [&](int first, uint32_t wanted) {
      Lines<Value> lines[kRun];
      HEDDLE_UNROLL
      for (int b = 0; b < kRun; ++b) lines[b] = lines_for(next(bit_of(wanted, b) != 0));
      HEDDLE_UNROLL
      for (uint32_t l = 0; l < kLinesOf<Value>; l += kAbreast) {
        Line* to = spans_away(line<Value>(members_.rank(), index, l),
                              (first - members_.rank()) * members_.pe_stride());
        HEDDLE_UNROLL
        for (int b = 0; b < kRun; ++b) {
          instr::store_relaxed_if<kAbreast>(bit_of(wanted, b), to, lines[b].at + l);
          to = spans_away(instr::as_base(to), members_.pe_stride());
        }
      }
    });
  }
  /// The switch reaches the skipped member all the same.
  template <class Value>
  HEDDLE_DEVICE void send_all(uint32_t index, const Value& value, AllBut whom) const {
    if (!HEDDLE_UNLIKELY(multicasts_)) {
      send_each(index, whom, [&](bool /*wanted*/) { return value; });
    } else if (whom.any) {
      multicast(index, value);
    }
  }
  /// To every member by one store for each line: only a scalar multicast store is indivisible.
  template <class Value>
  HEDDLE_DEVICE void multicast(uint32_t index, const Value& value) const {
    const Lines<Value> lines = lines_for(value);
    HEDDLE_UNROLL
    for (uint32_t l = 0; l < kLinesOf<Value>; ++l) {
      multimem_store<MemoryOrder::relaxed>(on_switch(members_.team(), line<Value>(members_.rank(), index, l)),
                                           lines.at[l]);
    }
  }

  // A receiver awaits only the first `bytes` of a value, since the sender may have cut the message otherwise.

  template <class Value>
  HEDDLE_DEVICE Value receive(int sender, uint32_t index, bool wanted, const Value& otherwise,
                              int bytes = sizeof(Value)) const {
    Value value[1];
    poll(value, sender, index, wanted ? 1 : 0, otherwise, bytes);
    return value[0];
  }

  /// Calls `take(member, value, exists)` for every member in rank order, and perhaps for a few that do not
  /// exist. The value of one that is not among `whom` is not awaited, but taken to be `own`.
  template <class Value, class Take>
  HEDDLE_DEVICE void receive_all(uint32_t index, AllBut whom, const Value& own, int bytes, Take take) const {
    constexpr int kRun = kPolledAtOnce<Value>;
    for_runs<kRun>(whom, [&](int first, uint32_t wanted) {
      Value values[kRun];
      poll(values, first, index, wanted, own, bytes);
      const uint32_t existing = members_.ranks_from(first) | 1;
      HEDDLE_UNROLL
      for (int b = 0; b < kRun; ++b) take(first + b, values[b], bit_of(existing, b) != 0);
    });
  }

  /// Combines all members' values in rank order. Each holds `elements` of T, and perhaps padding.
  template <class T, class Value, class Op>
  HEDDLE_DEVICE Accumulator<T, Op, Value> reduce(uint32_t index, AllBut whom, const Value& own, int elements,
                                                 Op& op) const {
    Accumulator<T, Op, Value> total{};
    receive_all(index, whom, own, elements * int{sizeof(T)},
                [&](int member, const Value& value, bool exists) {
                  if (member == 0) total.start(value);
                  if (member != 0 && exists) total.add(op, value, elements);
                });
    return total;
  }

 private:
  template <class Value>
  struct Lines {
    static constexpr uint32_t kAbreast = kLinesOf<Value> % 2 == 0 ? 2 : 1;  ///< in one instruction
    Line at[kLinesOf<Value>];
  };

  template <class Value>
  HEDDLE_DEVICE Lines<Value> lines_for(const Value& value) const {
    uint32_t payload[kLinesOf<Value>] = {};
    memcpy(payload, &value, sizeof value);
    Lines<Value> lines;
    HEDDLE_UNROLL
    for (uint32_t l = 0; l < kLinesOf<Value>; ++l) lines.at[l] = flagged(payload[l], flag_);
    return lines;
  }

  /// Line `l` of a value. Lines are counted from the second row.
  template <class Value>
  HEDDLE_DEVICE Line* line(int sender, uint32_t index, uint32_t l) const {
    const uint32_t ahead = kCellLines % kLinesOf<Value> == 0 ? l : 0;  // known to lie in the same cell
    const uint32_t at = index * kLinesOf<Value> + l - ahead;
    return reinterpret_cast<Line*>(cell_at(cell_ + (at / kCellLines + 1) * size() + sender)) +
           at % kCellLines + ahead;
  }

  HEDDLE_DEVICE static uint32_t bit_of(uint32_t bits, int b) { return bits & 1U << b; }

  /// Calls `visit(first, wanted)` for runs of `kRun` members, with a bit for each that is among `whom`.
  template <int kRun, class Visit>
  HEDDLE_DEVICE void for_runs(AllBut whom, Visit visit) const {
    int first = 0;
    HEDDLE_NO_UNROLL
    do {
      visit(first, whom.any ? members_.ranks_from(first) & ~instr::bit(whom.skipped - first) : 0);
      first = static_cast<int>(instr::opaque(first + kRun));  // or each address gets a counter of its own
    } while (first < size());
  }

  /// Waits for the values of the members from `first` on that have a bit in `wanted`.
  template <class Value, int kRun>
  HEDDLE_DEVICE void poll(Value (&values)[kRun], int first, uint32_t index, uint32_t wanted,
                          const Value& otherwise, int bytes) const {
    constexpr uint32_t kLines = kLinesOf<Value>;
    constexpr uint32_t kAbreast = Lines<Value>::kAbreast;
    Lines<Value> seen[kRun];
    wait_until(
        [&] {
          // A line that is not loaded looks as if it had come.
          HEDDLE_UNROLL
          for (Lines<Value>& lines : seen) lines = lines_for(otherwise);
          HEDDLE_UNROLL
          for (uint32_t l = 0; l < kLines; l += kAbreast) {
            const Line* const from = instr::as_base(line<Value>(first, index, l));
            HEDDLE_UNROLL
            for (int b = 0; b < kRun; ++b)
              instr::load_relaxed_if<kAbreast>(bit_of(wanted, b), seen[b].at + l, from + b * kCellLines);
          }
          uint32_t stale = 0;
          HEDDLE_UNROLL
          for (uint32_t l = 0; l < kLines; ++l) {
            uint32_t differs = 0;
            HEDDLE_UNROLL
            for (const Lines<Value>& lines : seen) differs |= flag_of(lines.at[l]) ^ flag_;
            if (l == 0 || static_cast<int>(l * kLinePayload) < bytes) stale |= differs;
          }
          return in_step_ ? instr::in_all_lanes(stale == 0) : stale == 0;
        },
        [&] { return site(); });
    HEDDLE_UNROLL
    for (int b = 0; b < kRun; ++b) {
      uint32_t payload[kLines];
      HEDDLE_UNROLL
      for (uint32_t l = 0; l < kLines; ++l) payload[l] = static_cast<uint32_t>(seen[b].at[l]);
      memcpy(&values[b], payload, sizeof(Value));
    }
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
HEDDLE_DEVICE void scrub(Group group, const Members& members, uint32_t epoch) {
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
/// The same with the team loaded anew, so that this cold path holds none of the caller's registers.
template <class Group>
HEDDLE_DEVICE void scrub_anew(Group group, Team team, uint32_t epoch) {
  scrub(group, Members(Team(instr::opaque(team.handle()), instr::opaque(team.channel()))), epoch);
}

}  // namespace heddle::detail
