// One shot: each member stores what the others need in their mailboxes, and polls its own.
#pragma once

#include <heddle/algorithms/exchange.cuh>

namespace heddle {

/// The least latency: one trip and no fence, at twice the bytes. A message that is larger than the mailbox
/// takes several rounds. Any source and any sink; the members must map each other.
struct OneShot {
  static constexpr abi::Algorithm id = abi::Algorithm::one_shot;

  /// Reduce, reducescatter and reduce_to_root: send each member what it combines.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Collective<kKind, T, Sink, Source, Op> c) {
    using namespace detail;
    using Result = typename decltype(c)::Result;
    constexpr bool kRooted = kKind == abi::Kind::reduce_to_root;
    const auto group = rounds.group();
    const int me = rounds.rank();
    for (const Piece<T>& piece : pieces_of(rounds, c)) {
      const Mailbox mailbox = rounds.next_round();
      const auto unit_for = [&](int member, uint32_t unit) {
        return read<T>(c.source, piece.place(unit, kKind == abi::Kind::reducescatter ? c.block(member) : 0));
      };
      if constexpr (kKind == abi::Kind::reducescatter) {
        const OneEach own(group, rounds.size(), piece.units());
        if (!own.suffices) scatter<Unit<T>>(group, mailbox, 0, piece.units(), unit_for);
        if (all_of(own.suffices, own.exists, own.member != me))
          mailbox.send(own.member, own.unit, unit_for(own.member, own.unit));
      } else {
        // The thread that sends a unit also overwrites it, so the call may be in place.
        HEDDLE_NO_UNROLL
        for (const uint32_t unit : share_of(group, kRooted && me == c.root ? 0 : piece.units()))
          kRooted ? mailbox.send(c.root, unit, unit_for(me, unit))
                  : mailbox.send_all(unit, unit_for(me, unit), me);
      }
      if constexpr (kRooted) rounds.signal(false);  // so that all hear from all
      rounds.record_call();
      HEDDLE_NO_UNROLL
      for (const uint32_t unit : share_of(group, kRooted && me != c.root ? 0 : piece.units())) {
        const auto total = mailbox.reduce<T>(unit, me, unit_for(me, unit), piece.place(unit).left, c.op);
        write<Result>(c.sink, piece.place(unit), total.template result_as<Result>());
      }
      if constexpr (kRooted) rounds.await(false);
      group.sync();  // the sink is whole, and the round read, for every thread
    }
  }

  template <class Rounds, class T, class Sink, class Source>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Copy<abi::Kind::fcollect, T, Sink, Source> c) {
    exchange_blocks<true>(rounds, c);
  }
  template <class Rounds, class T, class Sink, class Source>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Copy<abi::Kind::alltoall, T, Sink, Source> c) {
    exchange_blocks<false>(rounds, c);
  }

  template <class Rounds, class T, class Sink, class Source>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Copy<abi::Kind::broadcast, T, Sink, Source> c) {
    using namespace detail;
    const auto group = rounds.group();
    for (const Piece<T>& piece : pieces_of(rounds, c)) {
      const Mailbox mailbox = rounds.next_round();
      const auto take = [&](uint32_t unit, const Unit<T>& value) {
        write<T>(c.sink, piece.place(unit), value);
      };
      rounds.signal(false);  // so that all hear from all
      HEDDLE_NO_UNROLL
      for (const uint32_t unit : share_of(group, rounds.rank() == c.root ? piece.units() : 0)) {
        const Unit<T> value = read<T>(c.source, piece.place(unit));
        mailbox.send_all(unit, value, c.root);
        take(unit, value);
      }
      rounds.record_call();
      rounds.await(false);
      if (rounds.rank() != c.root) receive_from<Unit<T>>(group, mailbox, c.root, piece.units(), take);
      group.sync();  // as above
    }
  }

 private:
  template <class Rounds, class Collective, class T = typename Collective::Element>
  HEDDLE_DEVICE static detail::Piece<T> pieces_of(const Rounds& rounds, const Collective& c) {
    return {c.part(), detail::lines_of(rounds.members()) / detail::kLinesOf<detail::Unit<T>>};
  }

  /// Every member gets a block from each: the same one if `kSameForAll`.
  template <bool kSameForAll, class Rounds, class Collective, class T = typename Collective::Element>
  HEDDLE_DEVICE static void exchange_blocks(Rounds& rounds, const Collective& c) {
    using namespace detail;
    const auto group = rounds.group();
    const int me = rounds.rank();
    for (const Piece<T>& piece : pieces_of(rounds, c)) {
      const Mailbox mailbox = rounds.next_round();
      const auto unit_for = [&](int member, uint32_t unit) {
        return read<T>(c.source, piece.place(unit, kSameForAll ? 0 : c.block(member)));
      };
      const auto take = [&](int member, uint32_t unit, const Unit<T>& value) {
        write<T>(c.sink, piece.place(unit, c.block(member)), value);
      };
      if (const OneEach own(group, rounds.size(), piece.units()); own.suffices && !mailbox.multicasts()) {
        Unit<T> value[1] = {own.exists ? unit_for(own.member, own.unit) : Unit<T>{}};
        const bool travels = all_of(own.exists, own.member != me);
        if (travels) mailbox.send(own.member, own.unit, value[0]);
        rounds.record_call();
        mailbox.receive(value, own.member, own.unit, [&](int /*b*/) { return travels; });
        if (own.exists) take(own.member, own.unit, value[0]);
      } else {
        if constexpr (!kSameForAll) scatter<Unit<T>>(group, mailbox, 0, piece.units(), unit_for);
        HEDDLE_NO_UNROLL
        for (const uint32_t unit : share_of(group, piece.units())) {
          const Unit<T> value = unit_for(me, unit);
          if constexpr (kSameForAll) mailbox.send_all(unit, value, me);
          take(me, unit, value);
        }
        rounds.record_call();
        gather<Unit<T>>(group, mailbox, piece.units(), take);
      }
      group.sync();  // as above
    }
  }
};

}  // namespace heddle
