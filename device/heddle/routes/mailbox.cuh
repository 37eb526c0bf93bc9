// Small messages on the peer and multimem routes: each member stores lines into the others' mailboxes and
// polls its own. This is the plain form, for any team and any alignment: a line at a time, out of line.
// routes/quick_mailbox.cuh speaks the same protocol, so members may mix the two.
#pragma once

#include <heddle/primitives/pack.cuh>
#include <heddle/routes/mailbox_lines.cuh>

namespace heddle::detail {

/// Whether one multicast store per word sends `source` to all.
HEDDLE_DEVICE bool goes_by_switch(const Exchange& x, const Parts& source) {
  return instr::kHasMultimem && x.has(abi::kMulticast) && source.step == 0;
}

template <bool kInWords, class Group>
HEDDLE_DEVICE void multicast_lines(Group group, const Exchange& x, const Parts& source) {
  const auto words = on_switch(x.team, reinterpret_cast<uint64_t*>(x.slot(x.rank())));
  HEDDLE_NO_UNROLL
  for (uint32_t index = group.rank(); index < lines_for(source.bytes); index += group.size()) {
    // Word by word: only a scalar multicast store is indivisible.
    const Line line = line_of(source.load<kInWords>(0, index), x.flag());
    multimem_store<MemoryOrder::relaxed>(words + 2 * index, line.low);
    multimem_store<MemoryOrder::relaxed>(words + (2 * index + 1), line.high);
  }
}

/// Waits for up to `kBatch` lines, `distance` bytes apart from line `line` of `sender` on.
/// `exists(b)` says which of those after the first there are.
template <int kBatch, class Exists>
HEDDLE_DEVICE void await_lines(const Exchange& x, uint32_t sender, uint32_t line, uint32_t distance,
                               Exists exists, uint64_t (&payloads)[kBatch]) {
  const uint32_t flag = x.flag();
  const char* address = x.slot(static_cast<int>(sender)) + line * uint32_t{sizeof(Line)};
  wait_until(
      [&] {
        uint32_t stale = 0;
        HEDDLE_UNROLL
        for (uint32_t b = 0; b < kBatch; ++b) {
          const auto* at = reinterpret_cast<const Line*>(address + b * distance);
          const Line seen = b == 0 || exists(b) ? instr::load_relaxed(at) : line_of(0, flag);
          stale |= staleness(seen, flag);
          payloads[b] = payload_of(seen);
        }
        return stale == 0;
      },
      [&] { return x.site(kBatch == 1 ? static_cast<int>(sender) : -1); });
}

HEDDLE_DEVICE uint64_t await_line(const Exchange& x, uint32_t sender, uint32_t line) {
  uint64_t payload[1];
  await_lines(x, sender, line, 0, [](uint32_t /*b*/) { return false; }, payload);
  return payload[0];
}

/// Combines all members' messages, in rank order, into this member's part of `destination`.
template <class T, int kBatch, bool kInWords, class Group, class Op>
HEDDLE_DEVICE void reduce_lines(Group group, const Exchange& x, const Parts& destination, Op op) {
  using Payload = Pack<kLinePayload>;
  const auto members = static_cast<uint32_t>(x.size());
  HEDDLE_NO_UNROLL
  for (uint32_t line = group.rank(); line < lines_for(destination.bytes); line += group.size()) {
    Accumulator<T, Op, Payload> total{};
    uint32_t first = 0;
    HEDDLE_NO_UNROLL
    do {
      uint64_t payloads[kBatch];
      await_lines(x, first, line, x.slot_bytes(), [&](uint32_t b) { return first + b < members; }, payloads);
      if (first == 0) total.start({{payloads[0]}});
      HEDDLE_UNROLL
      for (uint32_t b = 0; b < kBatch; ++b) {
        if (first + b != 0 && first + b < members) total.add(op, {{payloads[b]}});
      }
      first += kBatch;
    } while (first < members);
    destination.store<kInWords>(static_cast<uint32_t>(x.rank()), line, total.result().words[0]);
  }
}

/// Stands for the root of a round in which every member has a message.
struct EveryMember {};

/// What a round needs. Each call is made by the whole group, for the round that `x` is in.
class PlainMailbox {
 public:
  /// Sends each member, this one too, its part of `source`.
  template <class Group>
  HEDDLE_DEVICE static void send(Group group, const Exchange& x, const Parts& source) {
    send_all(group, Ticket(x), source);
  }

  /// Receives each member's message into that member's part of `destination`.
  template <class Group>
  HEDDLE_DEVICE static void receive(Group group, const Exchange& x, const Parts& destination,
                                    EveryMember /*senders*/) {
    receive_all(group, Ticket(x), destination, -1);
  }

  /// Receives the root's message into this member's part, and the one line by which each other says it has
  /// come.
  template <class Group>
  HEDDLE_DEVICE static void receive(Group group, const Exchange& x, const Parts& destination, int root) {
    receive_all(group, Ticket(x), destination, root);
  }

  template <class T, class Group, class Op>
  HEDDLE_DEVICE static void reduce(Group group, const Exchange& x, const Parts& destination, Op op) {
    reduce_all<T>(group, Ticket(x), destination, op);
  }

 private:
  template <class Group, class Visit>
  HEDDLE_DEVICE static void for_lines(Group group, const Exchange& x, uint32_t bytes, Visit visit) {
    const uint32_t lines = lines_for(bytes);
    HEDDLE_NO_UNROLL
    for (uint32_t item = group.rank(); item < lines * static_cast<uint32_t>(x.size()); item += group.size()) {
      visit(item / lines, item % lines);
    }
  }

  template <class Group>
  HEDDLE_OUTLINE static void send_all(Group group, Ticket round, Parts source) {
    const Exchange x = round.open();
    if (goes_by_switch(x, source)) return multicast_lines<false>(group, x, source);
    for_lines(group, x, source.bytes, [&](uint32_t member, uint32_t line) {
      Line* target = on_pe(reinterpret_cast<Line*>(x.slot(x.rank())) + line, x.pe(static_cast<int>(member)));
      instr::store_relaxed(target, line_of(source.load<false>(member, line), x.flag()));
    });
  }

  template <class Group>
  HEDDLE_OUTLINE static void receive_all(Group group, Ticket round, Parts destination, int root) {
    const Exchange x = round.open();
    for_lines(group, x, destination.bytes, [&](uint32_t member, uint32_t line) {
      const bool wanted = root < 0 || member == static_cast<uint32_t>(root);
      if (!wanted && line != 0) return;
      const uint64_t payload = await_line(x, member, line);
      if (wanted)
        destination.store<false>(root < 0 ? member : static_cast<uint32_t>(x.rank()), line, payload);
    });
  }

  template <class T, class Group, class Op>
  HEDDLE_OUTLINE static void reduce_all(Group group, Ticket round, Parts destination, Op op) {
    reduce_lines<T, 1, false>(group, round.open(), destination, op);
  }
};

}  // namespace heddle::detail
