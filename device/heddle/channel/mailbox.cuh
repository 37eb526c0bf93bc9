// One round's view of a channel's mailbox. The flag travels in the data, so no fence is needed.
//
// A *line* is 8 bytes: four of payload under the round's flag. The receiver polls until it shows that.
// A buffer is rows of cells, a cell is 16 lines, and each sender has one cell in every row. So the same line
// of all senders lies at constant offsets. The first row is for rounds of flags.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/core/wait.cuh>
#include <heddle/instructions/shuffle.cuh>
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
static_assert(kPolledAtOnce<uint64_t> == abi::kMembersPolledAtOnce);

/// What one member can send another in a round.
HEDDLE_DEVICE uint32_t lines_of(const Members& members) { return (members.rows() - 1) * kCellLines; }

/// The members with whom a thread deals.
struct AllBut {
  int skipped = -1;
  bool any = true;  ///< false for a thread that only keeps in step with its warp
};

/// The lanes of a warp that share an index. They take the runs of members in turn, so that a large team costs
/// few polls in series. The warp's first lanes *lead*, and have neighbouring indices.
struct Sharers {
  uint32_t bits;  ///< there are 2^bits

  /// As a constant, `{0}` would under -rdc be a weak symbol that the kernel loads.
  HEDDLE_DEVICE static Sharers none() {
    Sharers alone;
    alone.bits = 0;
    return alone;
  }
  /// As many as `group` has for each of `values`, and as the team has runs.
  template <class Value, class Group>
  HEDDLE_DEVICE static Sharers of(Group group, int members, uint32_t values) {
    if (Group::scope == abi::Scope::thread || !HEDDLE_UNLIKELY(members > abi::kSmallTeam)) return none();
    const uint32_t runs = static_cast<uint32_t>(members - 1) / kPolledAtOnce<Value> + 1;
    const uint32_t threads = group.size() % kWarpSize == 0 ? group.size() : 0;
    return {instr::top_bit(least(least(threads / values, 2 * runs - 1), kWarpSize) | 1)};
  }

  /// The caller's among them. Worked out each time, which spares a register.
  HEDDLE_DEVICE uint32_t place() const { return bits == 0 ? 0 : (instr::lane() << bits) / kWarpSize; }
  HEDDLE_DEVICE bool leads() const { return place() == 0; }
  /// The indices that a warp has at once.
  HEDDLE_DEVICE uint32_t abreast() const { return kWarpSize >> bits; }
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
  HEDDLE_DEVICE Mailbox in_step(bool whole_warp, Sharers sharers) const {
    Mailbox same = *this;
    same.in_step_ = whole_warp;
    same.sharers_ = sharers;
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
  /// Sends to each of `whom`, with the loads for a run of them in flight. `from(first)` gives a function that
  /// gives the value for one member after the other, if it is `wanted`. A few of those may not exist.
  template <class From>
  HEDDLE_DEVICE void send_each(uint32_t index, AllBut whom, From from) const {
    using Value = decltype(from(0)(true));
    constexpr int kRun = kPolledAtOnce<Value>;
    constexpr uint32_t kAbreast = Lines<Value>::kAbreast;
    for_runs<kRun>(whom, [&](int first, uint32_t wanted) {
      auto next = from(first);
      if (HEDDLE_UNLIKELY(!members_.is_regular())) {
        HEDDLE_NO_UNROLL
        for (int b = 0; b < least(kRun, size() - first); ++b)
          send(first + b, index, next(bit_of(wanted, b) != 0), bit_of(wanted, b) != 0);
        return;
      }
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
      send_each(index, whom, [&](int /*first*/) { return [&](bool /*wanted*/) { return value; }; });
    } else if (all_of(whom.any, sharers_.leads())) {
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

  /// `from(first)` gives a function that takes `(value, exists)` for one member after the other. The value of
  /// one that is not among `whom` is not awaited, but taken to be `own`.
  template <class Value, class From>
  HEDDLE_DEVICE void receive_each(uint32_t index, AllBut whom, const Value& own, int bytes, From from) const {
    constexpr int kRun = kPolledAtOnce<Value>;
    for_runs<kRun>(whom, [&](int first, uint32_t wanted) {
      Value values[kRun];
      poll(values, first, index, wanted, own, bytes);
      const uint32_t existing = members_.ranks_from(first);
      auto take = from(first);
      HEDDLE_UNROLL
      for (int b = 0; b < kRun; ++b) take(values[b], bit_of(existing, b) != 0);
    });
  }

  /// Combines all members' values in rank order. Each holds `elements` of T, and perhaps padding. Sharers
  /// pass the total from one to the next, and all end up with it.
  template <class T, class Value, class Op>
  HEDDLE_DEVICE Accumulator<T, Op, Value> reduce(uint32_t index, AllBut whom, const Value& own, int elements,
                                                 Op& op) const {
    constexpr int kRun = kPolledAtOnce<Value>;
    Accumulator<T, Op, Value> total{};
    for_runs<kRun>(whom, [&](int first, uint32_t wanted) {
      Value values[kRun];
      poll(values, first, index, wanted, own, elements * int{sizeof(T)});
      HEDDLE_NO_UNROLL
      for (uint32_t turn = 0;; ++turn) {
        const uint32_t added = turn == sharers_.place() ? members_.ranks_from(first) : 0;
        HEDDLE_UNROLL
        for (int b = 0; b < kRun; ++b) {
          if (b == 0 && first == 0) {
            if (bit_of(added, 0) != 0) total.start(values[0]);
          } else if (bit_of(added, b) != 0) {
            total.add(op, values[b], elements);
          }
        }
        if (!HEDDLE_UNLIKELY(sharers_.bits != 0)) return;
        total = instr::from_lane(total, instr::lane() + (turn - sharers_.place()) * sharers_.abreast());
        const int next = first + static_cast<int>(turn + 1 - sharers_.place()) * kRun;
        if ((turn + 1) >> sharers_.bits != 0 || next >= size()) return;
      }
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

  /// Calls `visit(first, wanted)` for the caller's runs of `kRun` members, with a bit for each that is among
  /// `whom`. Sharers have equally many, so the last may lie beyond the team.
  template <int kRun, class Visit>
  HEDDLE_DEVICE void for_runs(AllBut whom, Visit visit) const {
    int leaders_first = 0;
    HEDDLE_NO_UNROLL
    do {
      const int first = leaders_first + static_cast<int>(sharers_.place()) * kRun;
      visit(first, whom.any ? members_.ranks_from(first) & ~instr::bit(whom.skipped - first) : 0);
      // Opaque, or each address gets a counter of its own.
      leaders_first = static_cast<int>(instr::opaque(leaders_first + (kRun << sharers_.bits)));
    } while (leaders_first < size());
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
  Sharers sharers_ = Sharers::none();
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
