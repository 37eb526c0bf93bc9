// One shot and two shots for a large team, with a warp where one_shot.cuh and two_shot.cuh have a thread.
// A thread polls 4 members at once, and so waits 18 times in series for 72; a warp waits 3 times. Both
// forms fill the same lines. Blocks are whole warps, and both sides are pointers.
#pragma once

#include <heddle/algorithms/two_shot.cuh>
#include <heddle/instructions/shuffle.cuh>

namespace heddle::detail {

/// The steps of one round, in which each member has `units` for each other.
template <class T, class Group>
struct RoundByWarps {
  using Piece = detail::Piece<T, 8>;
  using Unit = typename Piece::Unit;

  Group group;
  const Members& members;
  Mailbox mailbox;
  Piece piece;
  uint32_t units;
  bool in_slices;   ///< the members' parts divide the piece; otherwise each is as long as the piece
  uint64_t stride;  ///< from one member's part to the next, in elements

  /// Of a member's part, from the start of a unit on.
  HEDDLE_DEVICE int left(int member, uint32_t unit) const {
    return piece.left((in_slices ? member * units : 0) + unit);
  }

  /// Sends each member its part of `source`, as the units from `first` on.
  HEDDLE_DEVICE void scatter(const T* source, uint32_t first) const {
    for_pairs([&](int member, uint32_t unit, bool exists) {
      const Unit value =
          Piece::read(piece.at(source, unit) + member * stride, exists ? left(member, unit) : 0);
      mailbox.send(member, first + unit, value, exists);
    });
  }

  /// Receives each member's part of `sink`.
  HEDDLE_DEVICE void gather(T* sink) const {
    for_pairs([&](int member, uint32_t unit, bool exists) {
      const int count = exists ? left(member, unit) : 0;
      Piece::template write<T>(piece.at(sink, unit) + member * stride, count,
                               mailbox.receive(member, unit, exists, Unit{}, count * int{sizeof(T)}));
    });
  }

  /// Combines the members' units from `first` on, in rank order. A whole warp then calls
  /// `take(unit, result, leads)`, where `leads` holds in one lane.
  template <class Op, class Take>
  HEDDLE_DEVICE void combine(uint32_t first, Op& op, Take take) const {
    constexpr int kShuffledAtOnce = 8;
    const auto lane = static_cast<int>(group.rank() % kWarpSize);
    HEDDLE_NO_UNROLL
    for (uint32_t unit = group.rank() / kWarpSize; unit < units; unit += group.size() / kWarpSize) {
      const int count = left(members.rank(), unit);
      Accumulator<T, Op, Unit> total{};
      Unit polled{};
      HEDDLE_NO_UNROLL
      for (int run = 0; run < members.size(); run += kShuffledAtOnce) {
        if (run % kWarpSize == 0) {
          polled = mailbox.receive(run + lane, first + unit, run + lane < members.size(), Unit{},
                                   count * int{sizeof(T)});
        }
        Unit values[kShuffledAtOnce];
        HEDDLE_UNROLL
        for (int i = 0; i < kShuffledAtOnce; ++i) values[i] = instr::from_lane(polled, (run + i) % kWarpSize);
        HEDDLE_UNROLL
        for (int i = 0; i < kShuffledAtOnce; ++i) {
          if (run + i == 0) total.start(values[i]);
          if (run + i != 0 && run + i < members.size()) total.add(op, values[i], count);
        }
      }
      take(unit, total.template result_as<T>(), lane == 0);
    }
  }

 private:
  /// Neighbouring lanes take neighbouring units, so that their stores share a packet.
  template <class Visit>
  HEDDLE_DEVICE void for_pairs(Visit visit) const {
    for_units(group, units * members.size(), [&](uint32_t pair, bool exists) {
      visit(members.after(exists ? static_cast<int>(pair / units) : 0), pair % units, exists);
    });
  }
};

/// For all but a broadcast, whose members poll only the root.
struct OneShotByWarps {
  static constexpr abi::Algorithm id = abi::Algorithm::one_shot;

  /// A member also sends to itself. So in place, a unit is overwritten only after it was read.
  template <class Rounds, abi::Kind kKind, class T, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, Collective<kKind, T, T*, const T*, Op> c) {
    using Round = RoundByWarps<T, decltype(rounds.group())>;
    using Piece = typename Round::Piece;
    using Unit = typename Round::Unit;
    for_pieces<Piece>(c.part, lines_of(rounds.members()) / kLinesOf<Unit>, [&](Piece piece) {
      const Mailbox mailbox = rounds.next_round().in_step(true);
      const Round round{rounds.group(), rounds.members(), mailbox, piece, piece.units(), false, c.count};

      if constexpr (kHas<kKind, Row::kRooted>) rounds.signal(false);  // so that all hear from all
      if constexpr (kHas<kKind, Row::kSrcPerMember>) {
        round.scatter(c.source, 0);
      } else {
        for_units(round.group, round.units, [&](uint32_t unit, bool exists) {
          const Unit value = piece.read_unit(c.source, unit);
          kHas<kKind, Row::kRooted> ? mailbox.send(c.root, unit, value, exists)
                                    : mailbox.send_all(unit, value, {-1, exists});
        });
      }
      rounds.record_call();
      if constexpr (kHas<kKind, Row::kRooted>) rounds.await(false);

      if constexpr (!kHas<kKind, Row::kReduces>) {
        round.gather(c.sink);
      } else if (!kHas<kKind, Row::kRooted> || rounds.rank() == c.root) {
        round.combine(0, c.op, [&](uint32_t unit, const Unit& result, bool leads) {
          Piece::template write<T>(piece.at(c.sink, unit), leads ? piece.left(unit) : 0, result);
        });
      }
      round.group.sync();  // the round is read before any thread sends in the next
    });
  }
};

/// For a reduce or a broadcast.
struct TwoShotByWarps {
  static constexpr abi::Algorithm id = abi::Algorithm::two_shot;

  /// In place, a unit is overwritten only once its member has it, and so after it was read.
  template <class Rounds, abi::Kind kKind, class T, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, Collective<kKind, T, T*, const T*, Op> c) {
    using Round = RoundByWarps<T, decltype(rounds.group())>;
    using Piece = typename Round::Piece;
    using Unit = typename Round::Unit;
    constexpr bool kBroadcast = kKind == abi::Kind::broadcast;
    constexpr uint32_t kGrain = kBroadcast ? kLargestMailboxElement / sizeof(Unit) : 1;  // as in TwoShot
    const uint32_t longest_slice = lines_of(rounds.members()) / (2 * kLinesOf<Unit>);

    for_pieces<Piece>(c.part, longest_slice * rounds.size(), [&](Piece piece) {
      const Mailbox mailbox = rounds.next_round().in_step(true);
      const uint32_t slice = ((piece.units() - 1) / (rounds.size() * kGrain) + 1) * kGrain;
      const Round round{rounds.group(), rounds.members(),        mailbox, piece, slice,
                        true,           slice * Piece::kElements};
      const auto pass_on = [&](uint32_t unit, const Unit& finished, bool wanted) {
        mailbox.send_all(unit, finished, {-1, wanted});
      };

      if (!kBroadcast || rounds.rank() == c.root) round.scatter(c.source, slice);
      rounds.record_call();
      if constexpr (kBroadcast) {
        for_units(round.group, slice, [&](uint32_t unit, bool exists) {
          pass_on(unit, mailbox.receive(c.root, slice + unit, exists, Unit{}), exists);
        });
      } else {
        round.combine(slice, c.op, pass_on);
      }
      round.gather(c.sink);
      round.group.sync();  // the round is read before any thread sends in the next
    });
  }
};

}  // namespace heddle::detail
