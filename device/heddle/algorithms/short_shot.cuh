// One shot for a short message, in one round. Latency is instructions in series, so there is no loop over
// units, and accesses are predicated rather than branched around. Members may mix this form with that of
// one_shot.cuh, since both fill the same lines.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle::detail {

struct ShortShot {
  /// `c.part` has been narrowed to 32 bits.
  template <class Rounds, class C, class T = typename C::Element>
  HEDDLE_DEVICE static bool serves(const Rounds& rounds, const C& c) {
    constexpr uint32_t kTurns = decltype(rounds.group())::scope == abi::Scope::thread ? 4 : 1;
    const auto count = static_cast<uint32_t>(c.part.count);
    const uint32_t units = (count - 1) / kUnitElements<T>;  // less one, and huge for none
    const auto in_words = static_cast<uint32_t>(c.count | count);
    return all_of(units < rounds.group().size() * kTurns,
                  units < lines_of(rounds.members()) / kLinesOf<Unit<T>>, is_in_words<T>(c.sink, in_words),
                  is_in_words<T>(c.source, in_words), rounds.members().has(abi::kMapped),
                  rounds.members().is_regular(), !rounds.scrub_is_due());
  }

  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, Collective<kKind, T, Sink, Source, Op> c) {
    using Result = typename decltype(c)::Result;
    constexpr bool kAlone = decltype(rounds.group())::scope == abi::Scope::thread;
    const auto group = rounds.group();
    const int me = rounds.rank();
    const Mailbox mailbox = rounds.template next_round<false>().in_step(!kAlone);
    const Piece<T> piece{c.part.first, static_cast<uint32_t>(c.part.count)};
    const auto unit_for = [&](int member, uint32_t unit, bool wanted) {
      const uint64_t block = kHas<kKind, Row::kSrcPerMember> ? c.block(member) : 0;
      return read<T, true>(c.source, piece.place(unit, block).only_if(wanted));
    };
    const auto put = [&](int member, uint32_t unit, const Values<Result, kUnitElements<T>>& value,
                         bool wanted) {
      const uint64_t block = kHas<kKind, Row::kDstPerMember> ? c.block(member) : 0;
      write<Result, true>(c.sink, piece.place(unit, block).only_if(wanted), value);
    };

    // Where there is a thread for each unit of each member, every thread makes one store and one poll.
    if constexpr (kHas<kKind, Row::kDstPerMember> && !kAlone) {
      const uint32_t shift = instr::ceil_log2(piece.units());
      const auto members = static_cast<uint32_t>(rounds.size());
      if (all_of(members <= group.size() >> shift, !mailbox.multicasts())) {
        const auto peer = static_cast<int>(group.rank() >> shift);
        const uint32_t unit = group.rank() - (peer << shift);
        const bool exists = all_of(peer < rounds.size(), unit < piece.units());
        Unit<T> value{};
        for_turns(group, members << shift, [&](uint32_t /*rank*/, bool /*any*/) {
          value = unit_for(peer, unit, exists);
          mailbox.send(peer, unit, value, all_of(exists, peer != me));
        });
        rounds.record_call();
        for_turns(group, members << shift, [&](uint32_t /*rank*/, bool /*any*/) {
          put(peer, unit, mailbox.receive(peer, unit, all_of(exists, peer != me), value), exists);
        });
        return group.sync();  // the sink is whole, and the round read, for every thread
      }
    }

    const bool is_root = me == c.root;
    const bool has_own = kKind != abi::Kind::broadcast || is_root;
    if constexpr (kHas<kKind, Row::kRooted>) rounds.signal(false);  // so that all hear from all
    Unit<T> own{};
    for_turns(group, piece.units(), [&](uint32_t unit, bool any) {
      own = unit_for(me, unit, has_own);
      if constexpr (kHas<kKind, Row::kSrcPerMember>) {
        mailbox.send_each(unit, {me, any},
                          [&](int member, bool wanted) { return unit_for(member, unit, wanted); });
      } else if constexpr (kKind == abi::Kind::reduce_to_root) {
        mailbox.send(c.root, unit, own, all_of(any, !is_root));
      } else if (has_own) {
        mailbox.send_all(unit, own, {me, any});
      }
    });
    rounds.record_call();
    if constexpr (kHas<kKind, Row::kRooted>) rounds.await(false);

    // The thread that sent a unit also overwrites it, so the call may be in place.
    const bool takes = kKind != abi::Kind::reduce_to_root || is_root;
    for_turns(group, takes ? piece.units() : 0, [&](uint32_t unit, bool any) {
      if constexpr (kAlone) own = unit_for(me, unit, has_own);
      if constexpr (kHas<kKind, Row::kReduces>) {
        const auto total =
            mailbox.reduce<T, kReducedLines>(unit, {me, any}, own, piece.place(unit).left, c.op);
        put(me, unit, total.template result_as<Result>(), true);
      } else if constexpr (kKind == abi::Kind::broadcast) {
        put(me, unit, mailbox.receive(c.root, unit, all_of(any, !is_root), own), true);
      } else {
        mailbox.receive_all(unit, {me, any}, own,
                            [&](int member, const Unit<T>& value) { put(member, unit, value, true); });
      }
    });
    group.sync();  // as above
  }

 private:
  /// The members of one NVLink baseboard answer in one poll.
  static constexpr uint32_t kReducedLines = 8;

  /// Calls `visit(unit, exists)` for a thread's units. A warp goes in whole or not at all.
  template <class Group, class Visit>
  HEDDLE_DEVICE static void for_turns(Group group, uint32_t units, Visit visit) {
    if constexpr (Group::scope == abi::Scope::thread) {
      HEDDLE_NO_UNROLL
      for (const uint32_t unit : share_of(group, units)) visit(unit, true);
    } else if (group.rank() / kWarpSize * kWarpSize < units) {
      visit(group.rank(), group.rank() < units);
    }
  }
};

}  // namespace heddle::detail
