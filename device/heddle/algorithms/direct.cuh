// Direct: straight between the members' own buffers, on any route.
//   1. Meet: every source is written, and every destination free.
//   2. Move. A message that all members get is cut into a slice for each.
//   3. Meet: every destination is whole, and no member still reads a source.
// Over the network, all but an alltoall take step 2 of two_levels.cuh.
#pragma once

#include <heddle/algorithms/two_levels.cuh>

namespace heddle {

/// The fewest bytes on the links and no scratch at any size, for two system fences. Both sides are pointers,
/// and those that other members read or write are symmetric.
struct Direct {
  static constexpr abi::Algorithm id = abi::Algorithm::direct;

  template <class Rounds, class Collective>
  HEDDLE_DEVICE static void run(Rounds& rounds, const Collective& c) {
    if constexpr (Rounds::kHasNetwork && Collective::kKind != abi::Kind::alltoall) {
      if (rounds.mover().is_network()) return detail::network::run_in_two_levels(rounds, c);
    }
    move(rounds, c);
  }

 private:
  template <class Rounds, class T, class Op>
  HEDDLE_DEVICE static void move(Rounds& rounds,
                                 const detail::Collective<abi::Kind::reduce, T, T*, const T*, Op>& c) {
    rounds.enter();
    const detail::Range slice = detail::slice_of(rounds.rank(), rounds.size()).cut(c.part, sizeof(T));
    rounds.mover().template reduce<true>(c.sink + slice.first, c.source + slice.first, slice.count, c.op);
    rounds.leave(true);
  }

  template <class Rounds, class T, class Op>
  HEDDLE_DEVICE static void move(Rounds& rounds,
                                 const detail::Collective<abi::Kind::reducescatter, T, T*, const T*, Op>& c) {
    rounds.enter();
    const detail::Range part = c.part;
    rounds.mover().template reduce<false>(c.sink + part.first, c.source + c.block(rounds.rank()) + part.first,
                                          part.count, c.op);
    rounds.leave(rounds.call().route != abi::Route::peer);  // with peers this is a pull
  }

  /// The members write their slices to the root's destination. If they cannot reach that, the root does it
  /// all.
  template <class Rounds, class T, class Op>
  HEDDLE_DEVICE static void move(
      Rounds& rounds, const detail::Collective<abi::Kind::reduce_to_root, T, T*, const T*, Op>& c) {
    T* const shared = meet_and_learn(rounds, c.root, is_shared(c.sink, c) ? c.sink : nullptr);
    const detail::Range slice =
        shared != nullptr ? detail::slice_of(rounds.rank(), rounds.size()).cut(c.part, sizeof(T)) : c.part;
    if (shared != nullptr || rounds.rank() == c.root) {
      rounds.mover().template reduce<false>((shared != nullptr ? shared : c.sink) + slice.first,
                                            c.source + slice.first, slice.count, c.op);
    }
    rounds.leave(true);
  }

  template <class Rounds, class T>
  HEDDLE_DEVICE static void move(Rounds& rounds,
                                 const detail::Copy<abi::Kind::fcollect, T, T*, const T*>& c) {
    rounds.enter();
    const detail::Range part = c.part;
    rounds.mover().put_all(c.sink + c.block(rounds.rank()) + part.first, c.source + part.first,
                           part.count * sizeof(T));
    rounds.leave(true);
  }

  template <class Rounds, class T>
  HEDDLE_DEVICE static void move(Rounds& rounds,
                                 const detail::Copy<abi::Kind::alltoall, T, T*, const T*>& c) {
    rounds.enter();
    const bool is_dealt = rounds.mover().deals_by_engine(c.sink + c.block(rounds.rank()) + c.part.first,
                                                         c.source + c.part.first, c.count * sizeof(T),
                                                         c.part.count * sizeof(T));
    // Each member starts at its right-hand neighbour, so that no link takes all the traffic at once.
    HEDDLE_NO_UNROLL
    for (int turn = 1; !is_dealt && turn <= rounds.size(); ++turn) {
      const int member = rounds.members().after(turn);
      const detail::Range part = c.part;
      rounds.mover().put(member, c.sink + c.block(rounds.rank()) + part.first,
                         c.source + c.block(member) + part.first, part.count * sizeof(T));
    }
    rounds.leave(true);
  }

  /// With peers, each member loads a slice from the root and writes it to all, so the root's link carries the
  /// message once. Elsewhere the root writes to all, if the switch fans out or the team is small; otherwise
  /// it writes each member a slice, and they meet and pass those on.
  template <class Rounds, class T>
  HEDDLE_DEVICE static void move(Rounds& rounds,
                                 const detail::Copy<abi::Kind::broadcast, T, T*, const T*>& c) {
    constexpr int kLargestUnslicedTeam = 3;  // whose root sends at most twice the message
    const bool is_root = rounds.rank() == c.root;
    const int members = rounds.size();
    const T* source = c.source;
    detail::Share slice{is_root ? 0U : 1U, 1};  // of those who write to all

    if (rounds.call().route == abi::Route::peer) {
      if (is_root && !is_shared(source, c)) {
        put(rounds, c.root, c, c.part);
        rounds.note_writes();
        source = c.sink;
      }
      source = meet_and_learn(rounds, c.root, source);
      // The root comes last, and takes no slice unless it has only one other to share with.
      slice = detail::slice_of(rounds.members().after(members - 1 - c.root), members - (members > 2 ? 1 : 0));
    } else {
      rounds.enter();
      if (members > kLargestUnslicedTeam && !rounds.mover().multicasts()) {
        HEDDLE_NO_UNROLL
        for (int member = 0; is_root && member < members; ++member)
          put(rounds, member, c, detail::slice_of(member, members).cut(c.part, sizeof(T)));
        rounds.meet(true);
        source = c.sink;
        slice = detail::slice_of(rounds.rank(), members);
      }
    }
    if (slice.index < slice.of) {
      const detail::Range own = slice.cut(c.part, sizeof(T));
      rounds.mover().put_all(c.sink + own.first, source + own.first, own.count * sizeof(T));
    }
    rounds.leave(true);
  }

  template <class Rounds, class Collective>
  HEDDLE_DEVICE static void put(const Rounds& rounds, int member, const Collective& c, detail::Range range) {
    rounds.mover().put(member, c.sink + range.first, c.source + range.first, range.count * sizeof *c.source);
  }

  /// Whether the other members can reach the message at `buffer`: in the heap, or in a team's scratch.
  template <class Collective>
  HEDDLE_DEVICE static bool is_shared(const void* buffer, const Collective& c) {
    return detail::offset_of(buffer) < detail::offset_of(detail::state().heap) ||
           detail::in_heap(buffer, c.count * sizeof *c.source);
  }

  /// The first meeting, at which the root names a shared buffer of its own, or none. Gives the address at
  /// which this member reaches that: null unless the members map each other.
  template <class Rounds, class T>
  HEDDLE_DEVICE static T* meet_and_learn(Rounds& rounds, int root, T* buffer) {
    const detail::Members& members = rounds.members();
    const bool mapped = members.has(abi::kMapped);
    rounds.group().sync();  // puts every thread's accesses before the signalling threads' flags
    rounds.next_round();
    HEDDLE_NO_UNROLL
    for (const int member : share_of(rounds.group(), mapped && rounds.rank() == root ? members.size() : 0))
      rounds.mailbox().send(member, 0, buffer != nullptr ? detail::offset_of(buffer) : 0);
    rounds.finish_with_flags(rounds.releases_on_entry());
    const uint64_t offset = rounds.mailbox().receive(root, 0, mapped, uint64_t{0});
    return offset == 0 ? nullptr : members.on(root, reinterpret_cast<T*>(detail::state().local + offset));
  }
};

}  // namespace heddle
