// One shot: each member stores what the others need in their mailboxes, and polls its own. A thread takes one
// unit at a time, and deals with all members for it.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle {

/// The least latency: one trip and no fence, at twice the bytes. A message that is larger than the mailbox
/// takes several rounds. Any source and any sink; the members must map each other.
struct OneShot {
  static constexpr abi::Algorithm id = abi::Algorithm::one_shot;

  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Collective<kKind, T, Sink, Source, Op> c) {
    using namespace detail;
    for_pieces<T>(c.part, lines_of(rounds.members()) / kLinesOf<Unit<T>>,
                  [&](Piece<T> piece) { one_round<false>(rounds, c, piece, rounds.next_round()); });
  }

  /// `kShort`: ShortShot serves the call.
  template <bool kShort, class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void one_round(Rounds& rounds, detail::Collective<kKind, T, Sink, Source, Op>& c,
                                      detail::Piece<T> piece, detail::Mailbox mailbox) {
    using namespace detail;
    using Result = typename Collective<kKind, T, Sink, Source, Op>::Result;
    constexpr bool kAlone = decltype(rounds.group())::scope == abi::Scope::thread;
    constexpr bool kOneTurn = kShort && !kAlone;
    constexpr int kRun = kShort ? 4 : 2;  // a loop leaves fewer registers
    const auto group = rounds.group();
    const int me = rounds.rank();
    const bool is_root = me == c.root;
    const bool has_own = kKind != abi::Kind::broadcast || is_root;
    const auto unit_for = [&](int member, uint32_t unit, bool wanted) {
      const uint64_t block = kHas<kKind, Row::kSrcPerMember> ? c.block(member) : 0;
      return read<T, kShort>(c.source, piece.place(unit, block).only_if(wanted));
    };
    const auto put = [&](int member, uint32_t unit, const Values<Result, kUnitElements<T>>& value) {
      const uint64_t block = kHas<kKind, Row::kDstPerMember> ? c.block(member) : 0;
      write<Result, kShort>(c.sink, piece.place(unit, block), value);
    };
    mailbox = mailbox.in_step(!kAlone);

    if constexpr (kHas<kKind, Row::kRooted>) rounds.signal(false);  // so that all hear from all
    Unit<T> own{};
    for_turns<kOneTurn>(group, piece.units(), [&](uint32_t unit, bool any) {
      if constexpr (kOneTurn || !kHas<kKind, Row::kSrcPerMember>) own = unit_for(me, unit, has_own);
      if constexpr (kHas<kKind, Row::kSrcPerMember>) {
        mailbox.send_each<kRun>(unit, {me, any},
                                [&](int member, bool wanted) { return unit_for(member, unit, wanted); });
      } else if constexpr (kKind == abi::Kind::reduce_to_root) {
        mailbox.send(c.root, unit, own, all_of(any, !is_root));
      } else if (has_own) {
        mailbox.send_all<kRun>(unit, own, {me, any});
      }
    });
    rounds.record_call();
    if constexpr (kHas<kKind, Row::kRooted>) rounds.await(false);

    // The thread that sent a unit also overwrites it, so the call may be in place.
    const bool takes = kKind != abi::Kind::reduce_to_root || is_root;
    for_turns<kOneTurn>(group, takes ? piece.units() : 0, [&](uint32_t unit, bool any) {
      if constexpr (!kOneTurn) own = unit_for(me, unit, has_own);
      if constexpr (kHas<kKind, Row::kReduces>) {
        const auto total = mailbox.reduce<T>(unit, {me, any}, own, piece.place(unit).left, c.op);
        put(me, unit, total.template result_as<Result>());
      } else if constexpr (kKind == abi::Kind::broadcast) {
        put(me, unit, mailbox.receive(c.root, unit, all_of(any, !is_root), own));
      } else {
        mailbox.receive_all(unit, {me, any}, own,
                            [&](int member, const Unit<T>& value) { put(member, unit, value); });
      }
    });
    group.sync();  // the sink is whole, and the round read, for every thread
  }

 private:
  /// Calls `visit(unit, exists)` for a thread's units. A warp goes in whole or not at all.
  template <bool kOneTurn, class Group, class Visit>
  HEDDLE_DEVICE static void for_turns(Group group, uint32_t units, Visit visit) {
    const uint32_t rank = kOneTurn ? group.rank() : instr::opaque(group.rank());
    const uint32_t lane = rank % kWarpSize;
    HEDDLE_NO_UNROLL
    for (uint32_t unit = rank; unit - lane < units; unit += group.size()) {
      visit(unit, unit < units);
      if constexpr (kOneTurn) break;
    }
  }
};

}  // namespace heddle
