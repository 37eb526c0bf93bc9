// One shot: each member stores what the others need in their mailboxes, and polls its own.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle {

/// The least latency: one trip and no fence, at twice the bytes. A message that is larger than the mailbox
/// takes several rounds. Any source and any sink; the members must map each other.
///
/// A thread moves `kUnitBytes` at a time, and polls 32 bytes of payload at once. So 4 suits short messages,
/// and 8 or 16 long ones. Members may differ in it. In a large team, lanes that would idle share the members.
template <uint32_t kUnitBytes>
struct OneShotBy {
  static_assert(kUnitBytes == 4 || kUnitBytes == 8 || kUnitBytes == 16);
  static constexpr abi::Algorithm id = abi::Algorithm::one_shot;

  template <class Rounds, class C>
  HEDDLE_DEVICE static void run(Rounds& rounds, C c) {
    using Piece = detail::Piece<typename C::Element, kUnitBytes>;
    const uint32_t most_units = detail::lines_of(rounds.members()) / detail::kLinesOf<typename Piece::Unit>;
    detail::for_pieces<Piece>(c.part, most_units, [&](Piece piece) {
      rounds.next_round();
      exchange(rounds, c, piece);
      rounds.group().sync();  // the sink is whole, and the round read, for every thread
    });
  }

 private:
  /// The thread that overwrites a unit has sent it, or has since had a shuffle from each lane that has. So
  /// the call may be in place.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op, class Piece>
  HEDDLE_DEVICE static void exchange(Rounds& rounds, detail::Collective<kKind, T, Sink, Source, Op>& c,
                                     Piece piece) {
    using namespace detail;
    using Unit = typename Piece::Unit;
    using Result = typename meta::decay_t<decltype(c)>::Result;
    const auto group = rounds.group();
    const Sharers sharers = sharers_for<Unit, Source>(rounds, piece.units());
    const Mailbox mailbox = rounds.mailbox().in_step(group.scope != abi::Scope::thread, sharers);
    const int me = rounds.rank();
    const bool sends = kKind != abi::Kind::broadcast || me == c.root;
    const bool takes = kKind != abi::Kind::reduce_to_root || me == c.root;
    // A member reads its own part a second time rather than send it, unless that would call a function twice.
    const int skipped = meta::is_pointer_v<Source> ? me : -1;

    if constexpr (kHas<kKind, Row::kRooted>) rounds.signal(false);  // so that all hear from all
    for_units(group, sharers, sends ? piece.units() : 0, [&](uint32_t unit, bool exists) {
      if constexpr (kHas<kKind, Row::kSrcPerMember>) {
        mailbox.send_each(unit, {skipped, exists}, [&](int first) {
          return [&, source = from(piece.at(c.source, unit), c.block(first))](bool wanted) mutable {
            return Piece::read(step_on(source, c.count), wanted ? piece.left(unit) : 0);
          };
        });
      } else if constexpr (kKind == abi::Kind::reduce_to_root) {
        mailbox.send(c.root, unit, piece.read_unit(c.source, unit),
                     all_of(exists, sharers.leads(), c.root != skipped));
      } else {
        mailbox.send_all(unit, piece.read_unit(c.source, unit), {skipped, exists});
      }
    });
    rounds.record_call();
    if constexpr (kHas<kKind, Row::kRooted>) rounds.await(false);

    for_units(group, sharers, takes ? piece.units() : 0, [&](uint32_t unit, bool exists) {
      const auto sink = piece.at(c.sink, unit);
      const int left = piece.left(unit);
      const int bytes = left * int{sizeof(T)};
      const auto source = from(piece.at(c.source, unit), kHas<kKind, Row::kSrcPerMember> ? c.block(me) : 0);
      const Unit own = Piece::read(source, meta::is_pointer_v<Source> && sends ? left : 0);
      if constexpr (kHas<kKind, Row::kReduces>) {
        const auto total = mailbox.reduce<T>(unit, {skipped, exists}, own, left, c.op);
        Piece::template write<Result>(sink, sharers.leads() ? left : 0, total.template result_as<Result>());
      } else if constexpr (kKind == abi::Kind::broadcast) {
        Piece::template write<T>(
            sink, sharers.leads() ? left : 0,
            mailbox.receive(c.root, unit, all_of(exists, c.root != skipped), own, bytes));
      } else {
        mailbox.receive_each(unit, {skipped, exists}, own, bytes, [&](int first) {
          return [&, block = from(sink, c.block(first))](const Unit& value, bool any) mutable {
            Piece::template write<T>(step_on(block, c.count), any ? left : 0, value);
          };
        });
      }
    });
  }
};

using OneShot = OneShotBy<4>;

}  // namespace heddle
