// Two shots, in one round of the mailbox:
//   1. Each member is sent one slice of the message: by all in a reduction, and by the root in a broadcast.
//   2. It passes that slice on, combined, straight from its registers.
#pragma once

#include <heddle/algorithms/one_shot.cuh>
#include <heddle/algorithms/tiles.cuh>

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
    using Group = decltype(rounds.group());
    using Finished = Values<Result, kUnitElements<T>>;
    constexpr bool kBroadcast = kKind == abi::Kind::broadcast;
    // A broadcast's slices are multiples of the largest element, so that its sides may differ in their type.
    constexpr uint32_t kGrain = kBroadcast ? kLargestMailboxElement / sizeof(Unit<T>) : 1;
    const auto group = rounds.group();
    const int me = rounds.rank();
    const auto members = static_cast<uint32_t>(rounds.size());
    const uint32_t longest_slice = lines_of(rounds.members()) / (kLinesOf<Unit<T>> + kLinesOf<Finished>);

    for_pieces<T>(c.part, longest_slice * members, [&](Piece<T> piece) {
      const Mailbox mailbox = rounds.next_round();
      const uint32_t slice = ((piece.units() - 1) / (members * kGrain) + 1) * kGrain;
      const uint32_t behind_finished = slice * (kLinesOf<Finished> / kLinesOf<Unit<T>>);
      const auto place = [&](int member, uint32_t unit) { return piece.place(member * slice + unit); };
      const bool takes = kKind != abi::Kind::reduce_to_root || me == c.root;

      if (!kBroadcast || me == c.root) {
        for_tiles_of_others<Tile<Group, T>>(group, rounds.members(), slice,
                                            [&](int member, Tile<Group, T>& tile) {
                                              tile.load(c.source, place(member, 0));
                                              tile.send(mailbox, member, behind_finished);
                                            });
      }
      HEDDLE_NO_UNROLL
      for (const uint32_t unit : Turns(instr::opaque(group.rank()), group.size(), slice)) {
        const Unit<T> own = read<T>(c.source, place(me, unit).only_if(!kBroadcast || me == c.root));
        Finished finished;
        if constexpr (kBroadcast) {
          finished = mailbox.receive(c.root, behind_finished + unit, me != c.root, own);
        } else {
          finished = mailbox.reduce<T>(behind_finished + unit, {me}, own, place(me, unit).left, c.op)
                         .template result_as<Result>();
        }
        kKind == abi::Kind::reduce_to_root ? mailbox.send(c.root, unit, finished, !takes)
                                           : mailbox.send_all(unit, finished, {me});
        write<Result>(c.sink, place(me, unit).only_if(takes), finished);
      }
      // In place, a unit is overwritten only once its member has it, and so after it was read.
      if (takes) {
        for_tiles_of_others<Tile<Group, T, Finished>>(group, rounds.members(), slice,
                                                      [&](int member, Tile<Group, T, Finished>& tile) {
                                                        tile.receive(mailbox, member);
                                                        tile.template store<Result>(c.sink, place(member, 0));
                                                      });
      }
      group.sync();  // the sink is whole, and the round read, for every thread
    });
  }
};

}  // namespace heddle
