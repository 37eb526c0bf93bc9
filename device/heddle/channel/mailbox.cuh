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
/// The lines that a thread waits for at once.
inline constexpr uint32_t kLinesInFlight = abi::kLeastCountedMembers;

template <class Value>
inline constexpr uint32_t kLinesOf = (sizeof(Value) + kLinePayload - 1) / kLinePayload;
template <class Value>
inline constexpr uint32_t kValuesInFlight =
    kLinesOf<Value> < kLinesInFlight ? kLinesInFlight / kLinesOf<Value> : 1;

/// The rows of each buffer of the members' channel.
HEDDLE_DEVICE uint32_t rows_of(const Members& members) {
  return members.team.channel() < abi::kWideChannels ? members.shape.wide_rows : members.shape.narrow_rows;
}
/// What one member can send another in a round.
HEDDLE_DEVICE uint32_t lines_of(const Members& members) { return (rows_of(members) - 1) * kCellLines; }

/// Values of any trivially copyable type take whole lines, and `index` counts values. Nothing is checked.
class Mailbox {
 public:
  HEDDLE_DEVICE Mailbox(const Members& members, uint32_t epoch, uint32_t hash, bool multicasts)
      : members_(members), flag_((epoch & state().epoch_mask) | hash), multicasts_(multicasts) {
    const auto channel = static_cast<uint32_t>(members.team.channel());
    const uint32_t wide = channel < abi::kWideChannels ? channel : abi::kWideChannels;
    const uint32_t rows_before =
        2 * (wide * members.shape.wide_rows + (channel - wide) * members.shape.narrow_rows);
    buffer_ = reinterpret_cast<char*>(&members.team.area() + 1) +
              (rows_before + epoch % 2 * rows_of(members)) * row_bytes();
  }

  HEDDLE_DEVICE int size() const { return members_.size(); }
  HEDDLE_DEVICE int rank() const { return members_.rank(); }
  HEDDLE_DEVICE uint32_t flag() const { return flag_; }
  HEDDLE_DEVICE bool multicasts() const { return multicasts_; }
  /// The cell of `sender` in the first row, a symmetric address. Only its first word is ever polled.
  HEDDLE_DEVICE uint64_t* flag_cell(int sender) const {
    return reinterpret_cast<uint64_t*>(buffer_ + static_cast<uint32_t>(sender) * abi::kCellBytes);
  }

  template <class Value>
  HEDDLE_DEVICE void send(int member, uint32_t index, const Value& value) const {
    const Payload<Value> payload = payload_of(value);
    HEDDLE_UNROLL
    for (uint32_t l = 0; l < kLinesOf<Value>; ++l) {
      instr::store_relaxed(members_.on(member, line(rank(), index * kLinesOf<Value> + l)),
                           line_of(payload.words[l]));
    }
  }

  /// To every member but `skipped`, which the switch reaches all the same.
  template <class Value>
  HEDDLE_DEVICE void send_all(uint32_t index, const Value& value, int skipped) const {
    if (!multicasts_) {
      HEDDLE_NO_UNROLL
      for (int member = 0; member < size(); ++member) {
        if (member != skipped) send(member, index, value);
      }
      return;
    }
    const Payload<Value> payload = payload_of(value);
    HEDDLE_UNROLL
    for (uint32_t l = 0; l < kLinesOf<Value>; ++l) {
      // Word by word: only a scalar multicast store is indivisible.
      const auto words = on_switch(members_.team, &line(rank(), index * kLinesOf<Value> + l)->low);
      multimem_store<MemoryOrder::relaxed>(words, line_of(payload.words[l]).low);
      multimem_store<MemoryOrder::relaxed>(words + 1, line_of(payload.words[l]).high);
    }
  }

  /// Waits for each `values[b]` that is `wanted(b)`, and leaves the others. The first is value `index` of
  /// `sender`. Each next one is that of the next member or, with `kByRows`, the same sender's value eight on.
  template <bool kByRows = false, class Value, uint32_t kCount, class Wanted>
  HEDDLE_DEVICE void receive(Value (&values)[kCount], int sender, uint32_t index, Wanted wanted) const {
    constexpr uint32_t kLines = kLinesOf<Value>;
    const uint32_t step = kByRows ? kLines * row_bytes() : abi::kCellBytes;
    Line seen[kCount][kLines];
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < kCount * kLines; ++i)
      seen[i / kLines][i % kLines] = line_of(payload_of(values[i / kLines]).words[i % kLines]);
    wait_until(
        [&] {
          uint32_t stale = 0;
          HEDDLE_UNROLL
          for (uint32_t i = 0; i < kCount * kLines; ++i) {
            const auto* first = reinterpret_cast<const char*>(line(sender, index * kLines + i % kLines));
            if (wanted(i / kLines))
              seen[i / kLines][i % kLines] =
                  instr::load_relaxed(reinterpret_cast<const Line*>(first + i / kLines * step));
          }
          HEDDLE_UNROLL
          for (uint32_t i = 0; i < kCount * kLines; ++i) {
            const Line got = seen[i / kLines][i % kLines];
            stale |= (flag_of(got.low) ^ flag_) | (flag_of(got.high) ^ flag_);
          }
          return stale == 0;
        },
        [&] { return WaitFor<abi::Awaited::member>{members_.team}; });
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kCount; ++b) {
      Payload<Value> payload;
      HEDDLE_UNROLL
      for (uint32_t l = 0; l < kLines; ++l)
        payload.words[l] = seen[b][l].high << 32 | static_cast<uint32_t>(seen[b][l].low);
      memcpy(&values[b], &payload, sizeof(Value));
    }
  }

  /// Calls `take(member, value)` for as many members from `first` on as a thread waits for at once, in rank
  /// order. The value of `skipped` is not awaited, but taken to be `own`.
  template <class Value, class Take>
  HEDDLE_DEVICE void receive_some(int first, uint32_t index, int skipped, const Value& own, Take take) const {
    Value values[kValuesInFlight<Value>];
    HEDDLE_UNROLL
    for (Value& value : values) value = own;
    receive(values, first, index,
            [&](int b) { return all_of(b == 0 || first + b < size(), first + b != skipped); });
    HEDDLE_UNROLL
    for (int b = 0; b < int{kValuesInFlight<Value>}; ++b) {
      if (b == 0 || first + b < size()) take(first + b, values[b]);
    }
  }

  /// Combines all members' values in rank order. Each holds `elements` of T, and perhaps padding.
  template <class T, class Value, class Op>
  HEDDLE_DEVICE Accumulator<T, Op, Value> reduce(uint32_t index, int skipped, const Value& own, int elements,
                                                 Op& op) const {
    Accumulator<T, Op, Value> total{};
    int first = 0;
    HEDDLE_NO_UNROLL
    do {
      receive_some(first, index, skipped, own, [&](int member, const Value& value) {
        member == first&& first == 0 ? total.start(value) : total.add(op, value, elements);
      });
      first += kValuesInFlight<Value>;
    } while (first < size());
    return total;
  }

  /// Zeroes this member's cells on every member. A flag holds only the low bits of its epoch, so a line that
  /// no message has touched since those last came round would otherwise pass for new.
  template <class Group>
  HEDDLE_DEVICE void scrub(Group group) const {
    if (members_.has(abi::kMulticast))
      instr::fence_alias();  // lines went by the switch, and are zeroed by peer
    HEDDLE_NO_UNROLL
    for (int member = 0; member < size(); ++member) {
      HEDDLE_NO_UNROLL
      for (const uint32_t i : share_of(group, rows_of(members_) * kCellLines))
        instr::store_relaxed(members_.on(member, line(rank(), i - kCellLines)), Line{});
    }
    if (members_.has(abi::kMulticast)) instr::fence_alias();
    instr::fence_acq_rel();  // the zeros before this round's lines, and the last scrub's before later polls
    group.sync();            // another thread may send on a line that this one zeroed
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
  HEDDLE_DEVICE Line line_of(uint64_t payload) const {
    return {flagged(static_cast<uint32_t>(payload), flag_),
            flagged(static_cast<uint32_t>(payload >> 32), flag_)};
  }
  HEDDLE_DEVICE uint32_t row_bytes() const { return static_cast<uint32_t>(size()) * abi::kCellBytes; }
  /// Lines are counted from the second row.
  HEDDLE_DEVICE Line* line(int sender, uint32_t index) const {
    return reinterpret_cast<Line*>(buffer_ + ((index + kCellLines) / kCellLines * row_bytes() +
                                              static_cast<uint32_t>(sender) * abi::kCellBytes +
                                              index % kCellLines * uint32_t{sizeof(Line)}));
  }

  Members members_;
  char* buffer_;
  uint32_t flag_;
  bool multicasts_;
};

}  // namespace heddle::detail
