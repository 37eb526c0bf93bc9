// Small messages on the peer and multimem routes: the flag travels in the data, so no fence is needed.
//
// A message is a run of lines. A line is 16 bytes, two words that each hold four bytes of payload and the
// round's flag; the receiver polls until both show it. An empty message is one line of zeros.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 8 "heddle/routes/mailbox.cuh" 3
#endif

#include <heddle/primitives/pack.cuh>
#include <heddle/primitives/sides.cuh>
#include <heddle/routes/exchange.cuh>

namespace heddle::detail {

using Line = instr::Word16;
inline constexpr uint32_t kLinePayload = 8;

HEDDLE_DEVICE uint32_t lines_for(uint32_t bytes) {
  return bytes == 0 ? 1 : (bytes + kLinePayload - 1) / kLinePayload;
}
HEDDLE_DEVICE uint64_t payload_of(Line line) { return line.high << 32 | static_cast<uint32_t>(line.low); }
HEDDLE_DEVICE uint32_t staleness(Line line, uint32_t flag) {
  return (flag_of(line.low) ^ flag) | (flag_of(line.high) ^ flag);
}

/// The first `left` of eight bytes, at any alignment.
HEDDLE_DEVICE uint64_t load_ragged(const char* from, int left) {
  uint64_t payload = 0;
  HEDDLE_NO_UNROLL
  for (int i = (left < 8 ? left : 8) - 1; i >= 0; --i) payload = payload << 8 | static_cast<uint8_t>(from[i]);
  return payload;
}

HEDDLE_DEVICE void store_ragged(char* to, int left, uint64_t payload) {
  HEDDLE_NO_UNROLL
  for (int i = 0; i < left && i < 8; ++i, payload >>= 8) to[i] = static_cast<char>(payload);
}

/// A local buffer cut into one part per member. Part r has `bytes` from `r * step`, as far as `end` reaches.
struct Parts {
  char* base;
  uint32_t step;
  uint32_t bytes;
  uint32_t end;

  HEDDLE_DEVICE static Parts same(const void* buffer, uint32_t bytes) {
    return {mutable_bytes(buffer), 0, bytes, bytes};
  }
  HEDDLE_DEVICE static Parts each(const void* buffer, uint32_t bytes, uint32_t end) {
    return {mutable_bytes(buffer), bytes, bytes, end};
  }

  /// Whether every part is made of aligned 4-byte words.
  HEDDLE_DEVICE bool in_words() const { return (low_bits(base) | step | bytes | end) % 4 == 0; }

  /// With `kInWords` the caller has checked `in_words()`.
  template <bool kInWords = false>
  HEDDLE_DEVICE uint64_t load(uint32_t member, uint32_t line) const {
    const Piece piece = locate(member, line);
    if (!kInWords && HEDDLE_UNLIKELY(!in_words())) return load_ragged(piece.address, piece.left);
    const auto* words = reinterpret_cast<const uint32_t*>(piece.address);
    const uint32_t low = piece.left > 0 ? instr::load(words) : 0;
    const uint32_t high = piece.left > 4 ? instr::load(words + 1) : 0;
    return uint64_t{high} << 32 | low;
  }
  template <bool kInWords = false>
  HEDDLE_DEVICE void store(uint32_t member, uint32_t line, uint64_t payload) const {
    const Piece piece = locate(member, line);
    if (!kInWords && HEDDLE_UNLIKELY(!in_words())) return store_ragged(piece.address, piece.left, payload);
    auto* words = reinterpret_cast<uint32_t*>(piece.address);
    if (piece.left > 0) instr::store(words, static_cast<uint32_t>(payload));
    if (piece.left > 4) instr::store(words + 1, static_cast<uint32_t>(payload >> 32));
  }

 private:
  struct Piece {
    char* address;
    int left;
  };
  HEDDLE_DEVICE static char* mutable_bytes(const void* buffer) {
    return static_cast<char*>(const_cast<void*>(buffer));
  }
  HEDDLE_DEVICE Piece locate(uint32_t member, uint32_t line) const {
    const uint32_t at = member * step + line * kLinePayload;
    const auto in_part = static_cast<int>(bytes - line * kLinePayload);
    const auto in_buffer = static_cast<int>(end - at);
    return {reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(base) + at),
            in_part < in_buffer ? in_part : in_buffer};
  }
};

/// One line of one member's message. Work is dealt to threads as numbered items.
struct Item {
  uint32_t member;
  uint32_t line;
  bool exists;
};

/// All lines of all members. Messages are padded to a power of two, which saves a division per item.
struct EveryLine {
  uint32_t lines;
  uint32_t shift;
  uint32_t items;
  HEDDLE_DEVICE EveryLine(int members, uint32_t bytes)
      : lines(lines_for(bytes)),
        shift(instr::ceil_log2(lines)),
        items(static_cast<uint32_t>(members) << shift) {}
  HEDDLE_DEVICE Item operator[](uint32_t item) const {
    const uint32_t line = item & ((1U << shift) - 1);
    return {item >> shift, line, item < items && line < lines};
  }
};

/// The root's lines, and the one line by which each other member says that it has come.
struct RootLines {
  uint32_t members;
  uint32_t root;
  uint32_t items;
  HEDDLE_DEVICE RootLines(int size, int from, uint32_t bytes)
      : members(static_cast<uint32_t>(size)),
        root(static_cast<uint32_t>(from)),
        items(members + lines_for(bytes) - 1) {}
  HEDDLE_DEVICE Item operator[](uint32_t item) const {
    return {item < members ? item : root, item < members ? 0 : item - members + 1, item < items};
  }
};

/// Calls `visit(first, stride, batch)` so that the group covers `items`. A thread takes several at once, to
/// keep loads in flight, unless one each is enough: every instruction then adds to the latency.
/// Batches work on `parts` in words.
template <class Group, class Visit>
HEDDLE_DEVICE void deal(Group group, uint32_t items, const Parts& parts, Visit visit) {
  constexpr uint32_t kBatch = 4;
  const uint32_t threads = group.size();
  if (items <= threads || !parts.in_words()) {
    HEDDLE_NO_UNROLL
    for (uint32_t item = group.rank(); item < items; item += threads) {
      visit(item, threads, meta::integral_constant<uint32_t, 1>{});
    }
    return;
  }
  HEDDLE_NO_UNROLL
  for (uint32_t first = group.rank(); first < items; first += kBatch * threads) {
    visit(first, threads, meta::integral_constant<uint32_t, kBatch>{});
  }
}

/// Sends one message to all members with one multicast store per word: only a scalar one is indivisible.
template <class Group>
HEDDLE_OUTLINE void multicast_lines(Group group, Multicast<uint64_t> slot, uint32_t flag, Parts source) {
  HEDDLE_NO_UNROLL
  for (uint32_t line = group.rank(); line < lines_for(source.bytes); line += group.size()) {
    const uint64_t payload = source.load(0, line);
    multimem_store<MemoryOrder::relaxed>(slot + 2 * line, flagged(static_cast<uint32_t>(payload), flag));
    multimem_store<MemoryOrder::relaxed>(slot + (2 * line + 1),
                                         flagged(static_cast<uint32_t>(payload >> 32), flag));
  }
}

/// Starts a round and sends each member, this one too, its part of `source`.
template <class Group>
HEDDLE_DEVICE void send_parts(Group group, Exchange& x, const Parts& source) {
  x.next_round();
  const uint32_t flag = x.flag();
  auto* slot = reinterpret_cast<Line*>(x.slot(x.rank()));
  if (instr::kHasMultimem && x.has(abi::kMulticast) && source.step == 0) {
    return multicast_lines(group, on_switch(x.team, &slot->low), flag, source);
  }
  const EveryLine work(x.size(), source.bytes);
  deal(group, work.items, source, [&](uint32_t first, uint32_t stride, auto batch) {
    uint64_t payloads[batch.value] = {};
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < batch.value; ++b) {
      const Item item = work[first + b * stride];
      if (item.exists) payloads[b] = source.load<(batch.value > 1)>(item.member, item.line);
    }
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < batch.value; ++b) {
      const Item item = work[first + b * stride];
      const Line line{flagged(static_cast<uint32_t>(payloads[b]), flag),
                      flagged(static_cast<uint32_t>(payloads[b] >> 32), flag)};
      if (item.exists)
        instr::store_relaxed(on_pe(slot + item.line, x.pe(static_cast<int>(item.member))), line);
    }
  });
}

/// Waits for the lines that `work` lists. Each goes to part `part_for(member)` of `destination`, or nowhere
/// if that is negative.
template <class Group, class Work, class PartFor>
HEDDLE_DEVICE void receive_lines(Group group, const Exchange& x, const Work& work, const Parts& destination,
                                 PartFor part_for) {
  const uint32_t flag = x.flag();
  const char* buffer = x.slot(0);
  deal(group, work.items, destination, [&](uint32_t first, uint32_t stride, auto batch) {
    uint64_t payloads[batch.value] = {};
    wait_until(
        [&] {
          uint32_t stale = 0;
          HEDDLE_UNROLL
          for (uint32_t b = 0; b < batch.value; ++b) {
            const Item item = work[first + b * stride];
            Line line{flagged(0, flag), flagged(0, flag)};
            const uint32_t at = item.member * x.slot_bytes() + item.line * uint32_t{sizeof(Line)};
            if (item.exists) line = instr::load_relaxed(reinterpret_cast<const Line*>(buffer + at));
            stale |= staleness(line, flag);
            payloads[b] = payload_of(line);
          }
          return stale == 0;
        },
        [&] { return x.site(batch.value == 1 ? static_cast<int>(work[first].member) : -1); });
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < batch.value; ++b) {
      const Item item = work[first + b * stride];
      const int part = part_for(static_cast<int>(item.member));
      if (item.exists && part >= 0)
        destination.store<(batch.value > 1)>(static_cast<uint32_t>(part), item.line, payloads[b]);
    }
  });
}

/// Receives each member's message into its part of `destination`.
template <class Group>
HEDDLE_DEVICE void receive_parts(Group group, const Exchange& x, const Parts& destination) {
  receive_lines(group, x, EveryLine(x.size(), destination.bytes), destination,
                [](int member) { return member; });
}

/// Receives the root's message into this member's part of `destination`, and hears from everyone else.
template <class Group>
HEDDLE_DEVICE void receive_from(Group group, const Exchange& x, int root, const Parts& destination) {
  receive_lines(group, x, RootLines(x.size(), root, destination.bytes), destination,
                [&](int member) { return member == root ? x.rank() : -1; });
}

/// Combines all members' messages, in rank order, into this member's part of `destination`.
template <class T, class Group, class Op>
HEDDLE_DEVICE void receive_reduced(Group group, const Exchange& x, const Parts& destination, Op op) {
  using Payload = Pack<kLinePayload>;
  constexpr int kBatch = 4;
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
              Line seen{flagged(0, flag), flagged(0, flag)};
              if (b == 0 || first + b < x.size())
                seen = instr::load_relaxed(reinterpret_cast<const Line*>(lines + b * x.slot_bytes()));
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
