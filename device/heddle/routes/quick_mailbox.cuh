// The mailbox for the usual case: members at a constant stride, and buffers of aligned 4-byte words.
// It has PlainMailbox's calls. They are inline and short, since every instruction adds to the latency, and
// they keep several loads in flight wherever a thread has more than one line to move.
#pragma once

#include <heddle/routes/mailbox.cuh>

namespace heddle::detail {

class QuickMailbox {
 public:
  template <class Group>
  HEDDLE_DEVICE static void send(Group group, const Exchange& x, const Parts& source) {
    if (goes_by_switch(x, source)) return multicast_lines<true>(group, x, source);
    const Deal deal(group, source.bytes);
    const auto members = static_cast<uint32_t>(x.size());
    const uint32_t flag = x.flag();
    const uint64_t pe_step = static_cast<uint32_t>(x.shape.pe_stride) * deal.member_step * state().span;
    char* const first_slot =
        on_pe(x.slot(x.rank()), x.shape.first_pe + static_cast<int>(deal.member) * x.shape.pe_stride);
    HEDDLE_NO_UNROLL
    for (uint32_t line = deal.first_line(members); line < deal.lines; line += group.size()) {
      auto target = reinterpret_cast<uintptr_t>(first_slot) + line * uint32_t{sizeof(Line)};
      const auto post = [&](uint64_t payload) {
        instr::store_relaxed(reinterpret_cast<Line*>(target), line_of(payload, flag));
        target += pe_step;
      };
      if (source.step == 0 || deal.one_member(members)) {
        const uint64_t payload = source.load<true>(deal.member, line);
        uint32_t member = deal.member;
        HEDDLE_NO_UNROLL
        do {
          post(payload);
          member += deal.member_step;
        } while (member < members);
        continue;
      }
      HEDDLE_NO_UNROLL
      for (uint32_t first = deal.member; first < members; first += kBatch * deal.member_step) {
        uint64_t payloads[kBatch];
        HEDDLE_UNROLL
        for (uint32_t b = 0; b < kBatch; ++b)
          payloads[b] = source.load<true>(first + b * deal.member_step, line);
        HEDDLE_UNROLL
        for (uint32_t b = 0; b < kBatch; ++b) {
          if (first + b * deal.member_step < members) post(payloads[b]);
        }
      }
    }
  }

  template <class Group>
  HEDDLE_DEVICE static void receive(Group group, const Exchange& x, const Parts& destination,
                                    EveryMember /*senders*/) {
    const Deal deal(group, destination.bytes);
    const auto members = static_cast<uint32_t>(x.size());
    HEDDLE_NO_UNROLL
    for (uint32_t line = deal.first_line(members); line < deal.lines; line += group.size()) {
      if (deal.one_member(members)) {
        receive_batch<1>(x, destination, deal.member, 0, line);
        continue;
      }
      HEDDLE_NO_UNROLL
      for (uint32_t first = deal.member; first < members; first += kBatch * deal.member_step) {
        receive_batch<kBatch>(x, destination, first, deal.member_step, line);
      }
    }
  }

  template <class Group>
  HEDDLE_DEVICE static void receive(Group group, const Exchange& x, const Parts& destination, int root) {
    // The items are every member's first line, then the root's other lines.
    const auto members = static_cast<uint32_t>(x.size());
    const uint32_t items = members + lines_for(destination.bytes) - 1;
    if (items <= group.size()) {
      if (group.rank() < items) receive_rooted<1>(x, destination, root, group.rank(), 0, items);
      return;
    }
    HEDDLE_NO_UNROLL
    for (uint32_t first = group.rank(); first < items; first += kBatch * group.size()) {
      receive_rooted<kBatch>(x, destination, root, first, group.size(), items);
    }
  }

  template <class T, class Group, class Op>
  HEDDLE_DEVICE static void reduce(Group group, const Exchange& x, const Parts& destination, Op op) {
    reduce_lines<T, kBatch, true>(group, x, destination, op);
  }

 private:
  static constexpr uint32_t kBatch = 4;

  /// A thread's work. Neighbours take neighbouring lines; threads beyond the lines split the members.
  struct Deal {
    uint32_t lines;
    uint32_t line;
    uint32_t member;
    uint32_t member_step;

    template <class Group>
    HEDDLE_DEVICE Deal(Group group, uint32_t bytes) : lines(lines_for(bytes)) {
      const uint32_t shift = instr::ceil_log2(lines);
      member = group.rank() >> shift;
      line = group.rank() - (member << shift);
      member_step = group.size() >> shift > 1 ? group.size() >> shift : 1;
    }
    /// Past the end for a thread that has nothing to do.
    HEDDLE_DEVICE uint32_t first_line(uint32_t members) const {
      return member < member_step && member < members ? line : lines;
    }
    HEDDLE_DEVICE bool one_member(uint32_t members) const { return member_step >= members; }
  };

  template <int kCount>
  HEDDLE_DEVICE static void receive_batch(const Exchange& x, const Parts& destination, uint32_t first,
                                          uint32_t step, uint32_t line) {
    uint64_t payloads[kCount];
    await_lines(x, first, step, line, payloads);
    // The parts of members that do not exist lie past the end, and are not stored.
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kCount; ++b) destination.store<true>(first + b * step, line, payloads[b]);
  }

  template <int kCount>
  HEDDLE_DEVICE static void receive_rooted(const Exchange& x, const Parts& destination, int root,
                                           uint32_t first, uint32_t step, uint32_t items) {
    const auto members = static_cast<uint32_t>(x.size());
    const auto sender_of = [&](uint32_t item) { return item < members ? static_cast<int>(item) : root; };
    const auto line_in = [&](uint32_t item) { return item < members ? 0 : item - members + 1; };
    const uint32_t flag = x.flag();
    uint64_t payloads[kCount];
    wait_until(
        [&] {
          uint32_t stale = 0;
          HEDDLE_UNROLL
          for (uint32_t b = 0; b < kCount; ++b) {
            const uint32_t item = first + b * step;
            const Line* address = reinterpret_cast<const Line*>(x.slot(sender_of(item))) + line_in(item);
            const Line seen = b == 0 || item < items ? instr::load_relaxed(address) : line_of(0, flag);
            stale |= staleness(seen, flag);
            payloads[b] = payload_of(seen);
          }
          return stale == 0;
        },
        [&] { return x.site(kCount == 1 ? sender_of(first) : -1); });
    HEDDLE_UNROLL
    for (uint32_t b = 0; b < kCount; ++b) {
      const uint32_t item = first + b * step;
      if (sender_of(item) == root)
        destination.store<true>(static_cast<uint32_t>(x.rank()), line_in(item), payloads[b]);
    }
  }
};

}  // namespace heddle::detail
