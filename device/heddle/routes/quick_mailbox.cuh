// The mailbox for the usual case: members at a constant stride, and buffers of aligned 4-byte words.
// It has PlainMailbox's calls. They are inline and short, since every instruction adds to the latency, and
// they keep several loads in flight wherever a thread has more than one line to move.
#pragma once

#include <heddle/routes/mailbox.cuh>

namespace heddle::detail {

/// `kBatch` is the number of lines that a thread has in flight.
template <uint32_t kBatch>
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
        destination.store<true>(deal.member, line, await_line(x, deal.member, line));
        continue;
      }
      HEDDLE_NO_UNROLL
      for (uint32_t first = deal.member; first < members; first += kBatch * deal.member_step) {
        uint64_t payloads[kBatch];
        await_lines(
            x, first, line, deal.member_step * x.slot_bytes(),
            [&](uint32_t b) { return first + b * deal.member_step < members; }, payloads);
        const uint32_t arrived = instr::opaque(first);  // or the stores' addresses are held while it polls
        // The parts of members that do not exist lie past the end, and are not stored.
        HEDDLE_UNROLL
        for (uint32_t b = 0; b < kBatch; ++b)
          destination.store<true>(arrived + b * deal.member_step, line, payloads[b]);
      }
    }
  }

  template <class Group>
  HEDDLE_DEVICE static void receive(Group group, const Exchange& x, const Parts& destination, int root) {
    const auto members = static_cast<uint32_t>(x.size());
    const auto sender = static_cast<uint32_t>(root);
    const uint32_t lines = lines_for(destination.bytes);
    const Parts own = destination.part(static_cast<uint32_t>(x.rank()));
    // The items are every member's first line, then the root's others.
    const uint32_t items = members + lines - 1;
    if (items > group.size()) return receive_long(group, Ticket(x), own, sender);
    const uint32_t item = group.rank();
    if (item >= items) return;
    const uint32_t line = item < members ? 0 : item - members + 1;
    const uint64_t payload = await_line(x, item < members ? item : sender, line);
    if (item >= members || item == sender) own.store<true>(0, line, payload);
  }

  template <class T, class Group, class Op>
  HEDDLE_DEVICE static void reduce(Group group, const Exchange& x, const Parts& destination, Op op) {
    reduce_lines<T, kBatch, true>(group, x, destination, op);
  }

 private:
  /// A root's message of more lines than the group has threads to spare.
  template <class Group>
  HEDDLE_OUTLINE static void receive_long(Group group, Ticket round, Parts own, uint32_t root) {
    const Exchange x = round.open();
    const uint32_t lines = lines_for(own.bytes);
    HEDDLE_NO_UNROLL
    for (uint32_t line = group.rank(); line < lines; line += kBatch * group.size()) {
      uint64_t payloads[kBatch];
      await_lines(
          x, root, line, group.size() * uint32_t{sizeof(Line)},
          [&](uint32_t b) { return line + b * group.size() < lines; }, payloads);
      const uint32_t arrived = instr::opaque(line);  // as in `receive`
      HEDDLE_UNROLL
      for (uint32_t b = 0; b < kBatch; ++b) own.store<true>(0, arrived + b * group.size(), payloads[b]);
    }
    await_flags<false>(group, round.open());
  }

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
};

}  // namespace heddle::detail
