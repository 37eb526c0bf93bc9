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
    using Finished = Values<Result, kUnitElements<T>>;
    constexpr bool kBroadcast = kKind == abi::Kind::broadcast;
    // A broadcast's slices are multiples of the largest element, so that its sides may differ in their type.
    constexpr uint32_t kGrain = kBroadcast ? kLargestMailboxElement / sizeof(Unit<T>) : 1;
    const auto group = rounds.group();
    const int me = rounds.rank();
    const auto members = static_cast<uint32_t>(rounds.size());
    const uint32_t longest_slice = lines_of(rounds.members()) / (kLinesOf<Unit<T>> + kLinesOf<Finished>);

    for (const Piece<T>& piece : Piece<T>(c.part(), longest_slice * members)) {
      const Mailbox mailbox = rounds.next_round();
      const uint32_t slice = ((piece.units() - 1) / (members * kGrain) + 1) * kGrain;
      const uint32_t behind_finished = slice * (kLinesOf<Finished> / kLinesOf<Unit<T>>);
      const auto place = [&](int member, uint32_t unit) { return piece.place(member * slice + unit); };
      const auto unit_for = [&](int member, uint32_t unit) { return read<T>(c.source, place(member, unit)); };
      const auto take = [&](int member, uint32_t unit, const Finished& value) {
        write<Result>(c.sink, place(member, unit), value);
      };
      const bool takes = kKind != abi::Kind::reduce_to_root || me == c.root;

      if (!kBroadcast || me == c.root) scatter<Unit<T>>(group, mailbox, behind_finished, slice, unit_for);
      rounds.record_call();
      HEDDLE_NO_UNROLL
      for (const uint32_t unit : share_of(group, slice)) {
        Finished finished[1] = {};
        if constexpr (kBroadcast) {
          if (me == c.root) finished[0] = unit_for(me, unit);
          mailbox.receive(finished, c.root, behind_finished + unit, [&](int /*b*/) { return me != c.root; });
        } else {
          finished[0] =
              mailbox.reduce<T>(behind_finished + unit, me, unit_for(me, unit), place(me, unit).left, c.op)
                  .template result_as<Result>();
        }
        if (kKind != abi::Kind::reduce_to_root) mailbox.send_all(unit, finished[0], me);
        takes ? take(me, unit, finished[0]) : mailbox.send(c.root, unit, finished[0]);
      }
      // In place, a unit is overwritten only once its member has it, and so after it was read.
      if (takes) gather<Finished>(group, mailbox, slice, take);
      group.sync();  // the sink is whole, and the round read, for every thread
    }
  }
};

}  // namespace heddle
