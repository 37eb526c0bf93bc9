// Alltoall with counts that only the senders know, and only on the device.
//   1. Tell each member how much it gets.
//   2. Pack the blocks in team order. Release the destination, and tell each member where its block goes.
//   3. Write the blocks there; meet.
#pragma once

#include <heddle/abi/splits.hpp>
#include <heddle/collectives/operands.cuh>

namespace heddle {
namespace detail {

/// `count` is the capacity of the destination, in bytes.
template <class Count>
struct Alltoallv : Copy<abi::Kind::alltoallv, char, char*, const char*> {
  uint64_t capacity;  ///< the same in elements
  Splits<Count> splits;
};

struct DirectWithCounts : Unnamed {
  static constexpr abi::Algorithm id = abi::Algorithm::direct;

  template <class Rounds, class Count>
  HEDDLE_DEVICE static void run(Rounds& rounds, const Alltoallv<Count>& c) {
    const Mailbox counts = exchange_counts(rounds, c);
    const uint64_t received = exchange_offsets(rounds, c, counts);
    for_sent_blocks(rounds, c, received, [&](int member, const char* block, uint64_t bytes) {
      const Range part = c.share.cut({0, bytes});
      char* const place = c.sink + incoming(rounds.mailbox(), member)->low * c.given.element_bytes;
      rounds.mover().put(member, place + part.first, block + part.first, part.count);
    });
    rounds.meet(true);
  }

  /// Gives the round that holds what each member sends this one, and the `remark` that each has for all.
  template <class Rounds, class Count>
  HEDDLE_DEVICE static Mailbox exchange_counts(Rounds& rounds, const Alltoallv<Count>& c,
                                               uint64_t remark = 0) {
    rounds.next_round();
    HEDDLE_NO_UNROLL
    for (const int member : share_of(rounds.group(), rounds.size()))
      post(rounds, member, {saturated_bytes(c.splits.send_counts[member], 1), remark});
    const bool sends_offsets = sends_lines(rounds) && static_cast<int>(rounds.group().rank()) < rounds.size();
    // The group's use of the destination before the offsets. It takes its time while the counts travel.
    if (sends_offsets && rounds.releases_on_entry()) instr::fence_release();
    deliver_notes(rounds);
    return rounds.mailbox();
  }
  HEDDLE_DEVICE static uint64_t count_from(const Mailbox& counts, int member) {
    return incoming(counts, member)->low;
  }
  HEDDLE_DEVICE static uint64_t remark_from(const Mailbox& counts, int member) {
    return incoming(counts, member)->high;
  }

  /// Packs the blocks in team order, and gives their elements. One thread calls `placed(member, offset)` for
  /// each.
  template <class Rounds, class Count, class Placed>
  HEDDLE_DEVICE static uint64_t place_blocks(const Rounds& rounds, const Alltoallv<Count>& c,
                                             const Mailbox& counts, Placed placed) {
    uint64_t received = 0;
    HEDDLE_NO_UNROLL
    for (int member = 0; member < rounds.size(); ++member) {
      const uint64_t count = count_from(counts, member);
      if (static_cast<uint32_t>(member) % rounds.group().size() == rounds.group().rank()) {
        place_block(rounds, c, member, received, count);
        placed(member, received);
      }
      received += count;
    }
    return received;
  }

  /// Calls `visit(member, block, bytes)` for what this member sends to each. It starts at its right-hand
  /// neighbour, so that no link takes all the traffic at once.
  template <class Rounds, class Count, class Visit>
  HEDDLE_DEVICE static void for_sent_blocks(const Rounds& rounds, const Alltoallv<Count>& c,
                                            uint64_t received, Visit visit) {
    const Splits<Count>& splits = c.splits;
    const uint64_t size = c.given.element_bytes;
    uint64_t packed = 0;
    HEDDLE_NO_UNROLL
    for (int member = 0; member <= rounds.rank(); ++member)
      packed += static_cast<uint64_t>(splits.send_counts[member]) * size;
    HEDDLE_NO_UNROLL
    for (int turn = 1; turn <= rounds.size(); ++turn) {
      const int member = rounds.members().after(turn);
      if (member == 0) packed = 0;
      const uint64_t bytes = static_cast<uint64_t>(splits.send_counts[member]) * size;
      const char* block = c.source + (splits.send_offsets ? splits.send_offsets[member] * size : packed);
      packed += bytes;
      if (kChecks && bytes != 0 && received != 0 &&
          abi::overlap(number_of(c.sink), received * size, number_of(block), bytes))
        fail(abi::Fault::overlap, rounds.call(), rounds.team().handle(), 0);
      visit(member, block, bytes);
    }
  }

 private:
  // A note is a number for one member, behind a round's flag, where no poll looks.
  using Note = instr::Word16;
  HEDDLE_DEVICE static Note* incoming(const Mailbox& mailbox, int member) {
    return reinterpret_cast<Note*>(mailbox.flag_cell(member)) + 1;
  }
  HEDDLE_DEVICE static Note* outgoing(const Mailbox& mailbox, int member) {
    return incoming(mailbox, member) + 1;
  }

  /// Whether a thread's own store reaches a member, so that notes can travel as lines and need no fence. Else
  /// they wait in this member's cells for a put.
  template <class Rounds>
  HEDDLE_DEVICE static bool sends_lines(const Rounds& rounds) {
    return !rounds.mover().is_network() && !rounds.mover().is_staged();
  }

  template <class Rounds>
  HEDDLE_DEVICE static void post(const Rounds& rounds, int member, Note note) {
    const Mailbox mailbox = rounds.mailbox();
    sends_lines(rounds) ? mailbox.send(member, 0, note) : instr::store(outgoing(mailbox, member), note);
  }

  /// Ends the round, with every member's note among the incoming ones.
  template <class Rounds>
  HEDDLE_DEVICE static void deliver_notes(Rounds& rounds) {
    const Mailbox mailbox = rounds.mailbox();
    if (sends_lines(rounds)) {
      HEDDLE_NO_UNROLL
      for (const int member : share_of(rounds.group(), rounds.size())) {
        const Note note = mailbox.receive(member, 0, true, Note{});
        instr::fence_acquire();  // pairs with that member's release
        instr::store(incoming(mailbox, member), note);
      }
      return rounds.group().sync();  // every thread reads them
    }
    rounds.group().sync();  // the notes are written before other threads send them
    HEDDLE_NO_UNROLL
    for (int turn = 1; turn <= rounds.size(); ++turn) {
      const int member = rounds.members().after(turn);
      rounds.mover().put(member, incoming(mailbox, rounds.rank()), outgoing(mailbox, member), sizeof(Note));
    }
    rounds.group().sync();  // puts every thread's moves before the signalling threads' release
    rounds.finish_with_flags(true);
  }

  /// Leaves in each member's note where this one's block goes there, and gives the elements that arrive here.
  template <class Rounds, class Count>
  HEDDLE_DEVICE static uint64_t exchange_offsets(Rounds& rounds, const Alltoallv<Count>& c,
                                                 const Mailbox& counts) {
    rounds.next_round();
    const uint64_t received = place_blocks(
        rounds, c, counts, [&](int member, uint64_t offset) { post(rounds, member, {offset, 0}); });
    deliver_notes(rounds);
    return received;
  }

  /// The block from `member` goes `offset` elements into the destination.
  template <class Rounds, class Count>
  HEDDLE_DEVICE static void place_block(const Rounds& rounds, const Alltoallv<Count>& c, int member,
                                        uint64_t offset, uint64_t count) {
    if (HEDDLE_UNLIKELY(offset + count > c.capacity)) {
      abi::Call call = rounds.call();
      call.pe = member;
      call.count = c.capacity;
      fail(abi::Fault::count_overflow, call, rounds.team().handle(), offset + count);
    }
    if (c.share.index != 0) return;
    if (c.splits.received_counts) c.splits.received_counts[member] = static_cast<Count>(count);
    if (c.splits.received_offsets) c.splits.received_offsets[member] = static_cast<Count>(offset);
  }
};

}  // namespace detail

/// Sends `splits.send_counts[j]` elements to member j. What arrives is packed in `dst` in team order.
/// `dst` is symmetric and holds `capacity` elements, the same on all members; more is an error.
/// `src` is any local memory apart from it, and the outputs of `splits` are apart from its inputs.
/// Always direct: two system fences, and three across the network.
template <class Group, class T, class Count, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void alltoallv(Group group, Team team, T* dst, size_t capacity, const T* src,
                             Splits<Count> splits, Options options = {}) {
  const detail::Given given = detail::given_as<T>(0);
  const detail::Alltoallv<Count> c{{reinterpret_cast<char*>(dst),
                                    reinterpret_cast<const char*>(src),
                                    detail::saturated_bytes(capacity, given.element_bytes),
                                    {},
                                    0,
                                    given},
                                   capacity,
                                   splits};
  const auto routes = detail::policy_of<Defaults>(options).routes;
  detail::run_collective(group, team, c,
                         Policy<detail::DirectWithCounts, meta::remove_cv_t<decltype(routes)>>{routes});
}

}  // namespace heddle
