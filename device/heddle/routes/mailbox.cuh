// Small messages on the peer and multimem routes: each member stores lines into the others' mailboxes and
// polls its own.
//
// Where a round has no more lines than the group has threads, every instruction adds to its latency, and
// the work is done inline. Otherwise it is done out of line, with several loads in flight in each thread.
#pragma once

#include <heddle/primitives/pack.cuh>
#include <heddle/routes/mailbox_lines.cuh>

namespace heddle::detail {

inline constexpr uint32_t kLinesInFlight = 4;

/// Calls `visit(first)` so that the group covers `items`, if each call takes `kBatch` of them a group's size
/// apart.
template <uint32_t kBatch, class Group, class Visit>
HEDDLE_DEVICE void share_items(Group group, uint32_t items, Visit visit) {
  HEDDLE_NO_UNROLL
  for (uint32_t first = group.rank(); first < items; first += kBatch * group.size()) visit(first);
}

/// Sends `kBatch` items, `stride` apart from `first` on.
template <uint32_t kBatch, bool kInWords>
HEDDLE_DEVICE void send_items(const Exchange& x, const Parts& source, uint32_t first, uint32_t stride) {
  const auto items = items_of(x.size(), source.bytes);
  uint64_t payloads[kBatch] = {};
  HEDDLE_UNROLL
  for (uint32_t b = 0; b < kBatch; ++b) {
    const Item item = items[first + b * stride];
    if (item.exists) payloads[b] = source.load<kInWords>(item.member, item.line);
  }
  auto* slot = reinterpret_cast<Line*>(x.slot(x.rank()));
  HEDDLE_UNROLL
  for (uint32_t b = 0; b < kBatch; ++b) {
    const Item item = items[first + b * stride];
    if (!item.exists) continue;
    instr::store_relaxed(on_pe(slot + item.line, x.pe(static_cast<int>(item.member))),
                         line_of(payloads[b], x.flag()));
  }
}

/// Waits for `kBatch` items. Each goes to its sender's part of `destination`; given a root, the root's go to
/// this member's part and the others nowhere.
template <uint32_t kBatch, bool kInWords, class Root>
HEDDLE_DEVICE void receive_items(const Exchange& x, const Parts& destination, Root root, uint32_t first,
                                 uint32_t stride) {
  const auto items = items_of(x.size(), destination.bytes, root);
  const uint32_t flag = x.flag();
  const char* buffer = x.slot(0);
  uint64_t payloads[kBatch] = {};
  wait_until(
      [&] {
        uint32_t stale = 0;
        HEDDLE_UNROLL
        for (uint32_t b = 0; b < kBatch; ++b) {
          const Item item = items[first + b * stride];
          const uint32_t at = item.member * x.slot_bytes() + item.line * uint32_t{sizeof(Line)};
          const Line line = item.exists ? instr::load_relaxed(reinterpret_cast<const Line*>(buffer + at))
                                        : line_of(0, flag);
          stale |= staleness(line, flag);
          payloads[b] = payload_of(line);
        }
        return stale == 0;
      },
      [&] { return x.site(kBatch == 1 ? static_cast<int>(items[first].member) : -1); });
  HEDDLE_UNROLL
  for (uint32_t b = 0; b < kBatch; ++b) {
    const Item item = items[first + b * stride];
    if constexpr (meta::is_same_v<Root, EveryMember>) {
      if (item.exists) destination.store<kInWords>(item.member, item.line, payloads[b]);
    } else if (item.exists && item.member == static_cast<uint32_t>(root)) {
      destination.store<kInWords>(static_cast<uint32_t>(x.rank()), item.line, payloads[b]);
    }
  }
}

/// Whether one multicast store per word sends `source` to all.
HEDDLE_DEVICE bool goes_by_switch(const Exchange& x, const Parts& source) {
  return instr::kHasMultimem && x.has(abi::kMulticast) && source.step == 0;
}

template <bool kInWords>
HEDDLE_DEVICE void multicast_line(const Exchange& x, const Parts& source, uint32_t index) {
  // Word by word: only a scalar multicast store is indivisible.
  const Line line = line_of(source.load<kInWords>(0, index), x.flag());
  const auto words = on_switch(x.team, reinterpret_cast<uint64_t*>(x.slot(x.rank()))) + 2 * index;
  multimem_store<MemoryOrder::relaxed>(words, line.low);
  multimem_store<MemoryOrder::relaxed>(words + 1, line.high);
}

/// Whether a round of messages of `bytes` can be done inline. It may differ between members.
template <class Group>
HEDDLE_DEVICE bool one_item_each(Group group, const Exchange& x, uint32_t bytes, const Parts& source,
                                 const Parts& destination) {
  return Group::scope != abi::Scope::thread && items_of(x.size(), bytes).size() <= group.size() &&
         source.in_words() && destination.in_words();
}

/// Sends each member, this one too, its part of `source`, given `one_item_each`.
template <class Group>
HEDDLE_DEVICE void send_inline(Group group, const Exchange& x, const Parts& source) {
  if (!goes_by_switch(x, source)) {
    if (group.rank() < items_of(x.size(), source.bytes).size())
      send_items<1, true>(x, source, group.rank(), 0);
  } else if (group.rank() < lines_for(source.bytes)) {
    multicast_line<true>(x, source, group.rank());
  }
}

template <class Group, class Root>
HEDDLE_DEVICE void receive_inline(Group group, const Exchange& x, const Parts& destination, Root root) {
  if (group.rank() < items_of(x.size(), destination.bytes, root).size()) {
    receive_items<1, true>(x, destination, root, group.rank(), 0);
  }
}

/// The same for any size and alignment. The group has synced on return, so the source may be overwritten.
template <class Group>
HEDDLE_OUTLINE void send_parts(Group group, Ticket round, Parts source) {
  const Exchange x = round.open();
  const uint32_t items = items_of(x.size(), source.bytes).size();
  if (goes_by_switch(x, source)) {
    share_items<1>(group, lines_for(source.bytes),
                   [&](uint32_t line) { multicast_line<false>(x, source, line); });
  } else if (source.in_words()) {
    share_items<kLinesInFlight>(group, items, [&](uint32_t first) {
      send_items<kLinesInFlight, true>(x, source, first, group.size());
    });
  } else {
    share_items<1>(group, items, [&](uint32_t item) { send_items<1, false>(x, source, item, 0); });
  }
  group.sync();  // all threads have read the source before any writes a destination that is the same
}

/// `Root` is an int, or EveryMember.
template <class Group, class Root>
HEDDLE_OUTLINE void receive_parts(Group group, Ticket round, Parts destination, Root root) {
  const Exchange x = round.open();
  const uint32_t items = items_of(x.size(), destination.bytes, root).size();
  if (destination.in_words()) {
    share_items<kLinesInFlight>(group, items, [&](uint32_t first) {
      receive_items<kLinesInFlight, true>(x, destination, root, first, group.size());
    });
  } else {
    share_items<1>(group, items,
                   [&](uint32_t item) { receive_items<1, false>(x, destination, root, item, 0); });
  }
}

/// Combines all members' messages, in rank order, into this member's part of `destination`.
template <class T, class Group, class Op>
HEDDLE_OUTLINE void receive_reduced(Group group, Ticket round, Parts destination, Op op) {
  using Payload = Pack<kLinePayload>;
  constexpr int kBatch = kLinesInFlight;
  const Exchange x = round.open();
  const uint32_t flag = x.flag();
  HEDDLE_NO_UNROLL
  for (uint32_t line = group.rank(); line < lines_for(destination.bytes); line += group.size()) {
    Accumulator<T, Op, Payload> total{};
    HEDDLE_NO_UNROLL
    for (int first = 0; first < x.size(); first += kBatch) {
      const char* lines = x.slot(first) + line * sizeof(Line);
      Payload payloads[kBatch] = {};
      wait_until(
          [&] {
            uint32_t stale = 0;
            HEDDLE_UNROLL
            for (int b = 0; b < kBatch; ++b) {
              const auto* address = reinterpret_cast<const Line*>(lines + b * x.slot_bytes());
              const Line seen =
                  b == 0 || first + b < x.size() ? instr::load_relaxed(address) : line_of(0, flag);
              stale |= staleness(seen, flag);
              payloads[b] = {{payload_of(seen)}};
            }
            return stale == 0;
          },
          [&] { return x.site(-1); });
      if (first == 0) total.start(payloads[0]);
      HEDDLE_UNROLL
      for (int b = 0; b < kBatch; ++b) {
        if (first + b != 0 && first + b < x.size()) total.add(op, payloads[b]);
      }
    }
    destination.store(static_cast<uint32_t>(x.rank()), line, total.result().words[0]);
  }
}

}  // namespace heddle::detail
