// Two shots, in one round of the mailbox:
//   1. Each member is sent one slice of the message: by all in a reduction, and by the root in a broadcast.
//   2. It passes that slice on, combined, straight from its registers.
#pragma once

#include <heddle/algorithms/one_shot.cuh>

namespace heddle {

/// Two trips and no fence. A member sends about two messages' worth of lines, where one shot sends one for
/// each member. Any source and any sink; the members must map each other. Collectives with a block for each
/// member have nothing to slice, and take one shot.
struct TwoShot {
  static constexpr abi::Algorithm id = abi::Algorithm::two_shot;

  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Collective<kKind, T, Sink, Source, Op> c) {
    if constexpr (abi::row_of(kKind).has_one_message()) {
      in_slices<kKind, T, typename decltype(c)::Result>(rounds, c);
    } else {
      OneShot::run(rounds, c);
    }
  }

 private:
  template <abi::Kind kKind, class T, class Result, class Rounds, class Collective>
  HEDDLE_DEVICE static void in_slices(Rounds& rounds, Collective& c) {
    using namespace detail;
    using Piece = detail::Piece<T, 8>;
    using Unit = typename Piece::Unit;
    using Finished = typename Piece::template UnitOf<Result>;
    constexpr bool kBroadcast = kKind == abi::Kind::broadcast;
    // A broadcast's slices are multiples of the largest element, so that its sides may differ in their type.
    constexpr uint32_t kGrain = kBroadcast ? kLargestMailboxElement / sizeof(Unit) : 1;
    constexpr uint32_t kGrowth = kLinesOf<Finished> / kLinesOf<Unit>;
    const auto group = rounds.group();
    const uint32_t longest_slice = lines_of(rounds.members()) / (kLinesOf<Unit> + kLinesOf<Finished>);

    for_pieces<Piece>(c.part, longest_slice * rounds.size(), [&](Piece piece) {
      rounds.next_round();
      const int me = rounds.rank();
      const uint32_t slice = ((piece.units() - 1) / (rounds.size() * kGrain) + 1) * kGrain;
      const Sharers sharers = sharers_for<Unit, decltype(c.source)>(rounds, slice);
      const Mailbox mailbox = rounds.mailbox().in_step(group.scope != abi::Scope::thread, sharers);
      const uint32_t slice_elements = slice * Piece::kElements;
      const bool sends = !kBroadcast || me == c.root;
      const bool takes = kKind != abi::Kind::reduce_to_root || me == c.root;

      // In the mailbox, the slices that are sent lie behind the finished ones.
      for_units(group, sharers, sends ? slice : 0, [&](uint32_t unit, bool exists) {
        mailbox.send_each(slice * kGrowth + unit, {me, exists}, [&](int first) {
          const uint32_t at = first * slice + unit;
          return [&, source = piece.at(c.source, at), left = piece.left(at - slice)](bool wanted) mutable {
            left -= slice_elements;
            return Piece::read(step_on(source, slice_elements), wanted ? left : 0);
          };
        });
      });
      rounds.record_call();
      for_units(group, sharers, slice, [&](uint32_t unit, bool exists) {
        const int left = exists ? piece.left(me * slice + unit) : 0;
        const Unit own = Piece::read(piece.at(c.source, me * slice + unit), sends ? left : 0);
        Finished finished;
        if constexpr (kBroadcast) {
          finished = mailbox.receive(c.root, slice * kGrowth + unit, all_of(exists, !sends), own);
        } else {
          finished = mailbox.reduce<T>(slice * kGrowth + unit, {me, exists}, own, left, c.op)
                         .template result_as<Result>();
        }
        kKind == abi::Kind::reduce_to_root
            ? mailbox.send(c.root, unit, finished, all_of(exists, sharers.leads(), !takes))
            : mailbox.send_all(unit, finished, {me, exists});
        Piece::template write<Result>(piece.at(c.sink, me * slice + unit),
                                      all_of(takes, sharers.leads()) ? left : 0, finished);
      });
      // In place, a unit is overwritten only once its member has it, and so after it was read.
      for_units(group, sharers, takes ? slice : 0, [&](uint32_t unit, bool exists) {
        mailbox.receive_each(unit, {me, exists}, Finished{}, sizeof(Finished), [&](int first) {
          const uint32_t at = first * slice + unit;
          return [&, member = first, sink = piece.at(c.sink, at), left = exists ? piece.left(at) : 0](
                     const Finished& finished, bool /*any*/) mutable {
            Piece::template write<Result>(step_on(sink, slice_elements), member++ != me ? left : 0, finished);
            left -= slice_elements;
          };
        });
      });
      group.sync();  // the sink is whole, and the round read, for every thread
    });
  }
};

}  // namespace heddle
