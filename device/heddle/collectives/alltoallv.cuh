// Alltoall with counts that only the senders know, and only on the device.
//   1. Tell each member how much it gets. Short blocks go with that, and if all members' do, that is all.
//   2. Pack the blocks in team order. Release the destination, and tell each member where its block goes.
//   3. Write the blocks there; meet.
#pragma once

#include <heddle/abi/splits.hpp>
#include <heddle/algorithms/uneven_shot.cuh>
#include <heddle/channel/notes.cuh>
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
    const uint64_t longest = Share{0, c.share.of}.cut({0, longest_sent(rounds, c)}).count;
    const bool is_short =
        Notes::sends_lines(rounds) && UnevenShot::suits(rounds.group(), rounds.members(), longest);
    const Mailbox counts = exchange_counts(rounds, c, is_short ? 0 : 1, [&] {
      // A release takes its time while the counts travel.
      is_short ? send_short_blocks(rounds, c) : release_destination(rounds);
    });
    if (sum_over_members(0, rounds.size(), [&](int member) { return remark_from(counts, member); }) == 0)
      return receive_short_blocks(rounds, c, counts);

    if (is_short) release_destination(rounds);
    const uint64_t received = exchange_offsets(rounds, c, counts);
    for_sent_blocks(rounds, c, received, [&](int member, const char* block, uint64_t bytes) {
      const Range part = c.share.cut({0, bytes});
      char* const place = c.sink + Notes::incoming(rounds.mailbox(), member)->low * c.given.element_bytes;
      rounds.mover().put(member, place + part.first, block + part.first, part.count);
    });
    rounds.meet(true);
  }

  /// In bytes, saturated.
  template <class Rounds, class Count>
  HEDDLE_DEVICE static uint64_t longest_sent(const Rounds& rounds, const Alltoallv<Count>& c) {
    uint64_t longest = 0;
    HEDDLE_NO_UNROLL
    for (int member = 0; member < rounds.size(); ++member)
      longest = greatest(longest, static_cast<uint64_t>(c.splits.send_counts[member]));
    return saturated_bytes(longest, c.given.element_bytes);
  }

  /// Gives the round that holds what each member sends this one, and the `remark` that each has for all.
  template <class Rounds, class Count, class Meanwhile>
  HEDDLE_DEVICE static Mailbox exchange_counts(Rounds& rounds, const Alltoallv<Count>& c, uint64_t remark,
                                               Meanwhile meanwhile) {
    rounds.next_round();
    HEDDLE_NO_UNROLL
    for (const int member : share_of(rounds.group(), rounds.size()))
      Notes::post(rounds, member, {saturated_bytes(c.splits.send_counts[member], 1), remark});
    meanwhile();
    rounds.record_call();
    Notes::deliver(rounds);
    return rounds.mailbox();
  }
  HEDDLE_DEVICE static uint64_t count_from(const Mailbox& counts, int member) {
    return Notes::incoming(counts, member)->low;
  }
  HEDDLE_DEVICE static uint64_t remark_from(const Mailbox& counts, int member) {
    return Notes::incoming(counts, member)->high;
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
    uint64_t packed = sum_over_members(0, rounds.rank() + 1, sent_to(c));
    HEDDLE_NO_UNROLL
    for (int turn = 1; turn <= rounds.size(); ++turn) {
      const int member = rounds.members().after(turn);
      if (member == 0) packed = 0;
      const uint64_t bytes = sent_to(c)(member);
      const char* const block = sent_block(c, member, packed);
      packed += bytes;
      require_apart(rounds, c, received, block, bytes);
      visit(member, block, bytes);
    }
  }

 private:
  /// A function that gives the bytes for a member.
  template <class Count>
  HEDDLE_DEVICE static auto sent_to(const Alltoallv<Count>& c) {
    return [&](int member) {
      return static_cast<uint64_t>(c.splits.send_counts[member]) * c.given.element_bytes;
    };
  }
  /// `packed`: the bytes for the members before.
  template <class Count>
  HEDDLE_DEVICE static const char* sent_block(const Alltoallv<Count>& c, int member, uint64_t packed) {
    const Count* const offsets = c.splits.send_offsets;
    return c.source + (offsets ? static_cast<uint64_t>(offsets[member]) * c.given.element_bytes : packed);
  }
  template <class Rounds, class Count>
  HEDDLE_DEVICE static void require_apart(const Rounds& rounds, const Alltoallv<Count>& c, uint64_t received,
                                          const char* block, uint64_t bytes) {
    if (kChecks && bytes != 0 && received != 0 &&
        abi::overlap(number_of(c.sink), received * c.given.element_bytes, number_of(block), bytes))
      fail(abi::Fault::overlap, rounds.call(), rounds.team().handle(), 0);
  }

  template <class Rounds, class Count>
  HEDDLE_DEVICE static void send_short_blocks(const Rounds& rounds, const Alltoallv<Count>& c) {
    UnevenShot::for_blocks(rounds.group(), rounds.size(), sent_to(c),
                           [&](int member, uint64_t packed, UnevenShot::Crew crew) {
                             UnevenShot::send(rounds.mailbox(), crew, member, sent_block(c, member, packed),
                                              c.share.cut({0, sent_to(c)(member)}));
                           });
  }

  template <class Rounds, class Count>
  HEDDLE_DEVICE static void receive_short_blocks(const Rounds& rounds, const Alltoallv<Count>& c,
                                                 const Mailbox& counts) {
    const uint64_t size = c.given.element_bytes;
    const auto count_of = [&](int member) { return count_from(counts, member); };
    const uint64_t received = sum_over_members(0, rounds.size(), count_of);
    UnevenShot::for_blocks(
        rounds.group(), rounds.size(), count_of, [&](int member, uint64_t offset, UnevenShot::Crew crew) {
          if (crew.rank == 0) {
            const char* const sent = sent_block(c, member, sum_over_members(0, member, sent_to(c)));
            require_apart(rounds, c, received, sent, sent_to(c)(member));
            place_block(rounds, c, member, offset, count_of(member));
          }
          if (received > c.capacity) return;  // one of those ends the job
          UnevenShot::receive(counts, crew, member, c.sink + offset * size,
                              c.share.cut({0, count_of(member) * size}));
        });
    rounds.group().sync();  // the destination is whole, and the round read, for every thread
  }

  /// Puts the group's use of it before the offsets.
  template <class Rounds>
  HEDDLE_DEVICE static void release_destination(const Rounds& rounds) {
    const bool sends_offsets =
        Notes::sends_lines(rounds) && static_cast<int>(rounds.group().rank()) < rounds.size();
    if (sends_offsets && rounds.releases_on_entry()) instr::fence_release();
  }

  /// Leaves in each member's note where this one's block goes there, and gives the elements that arrive here.
  template <class Rounds, class Count>
  HEDDLE_DEVICE static uint64_t exchange_offsets(Rounds& rounds, const Alltoallv<Count>& c,
                                                 const Mailbox& counts) {
    rounds.next_round();
    const uint64_t received = place_blocks(
        rounds, c, counts, [&](int member, uint64_t offset) { Notes::post(rounds, member, {offset, 0}); });
    Notes::deliver(rounds);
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
/// Between mapped members, a call of up to 64 bytes for each thread takes one round and no fence. Others
/// go direct: two system fences, and three across the network.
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
