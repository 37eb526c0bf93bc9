// The shortest messages of short_shot.cuh, with a lane for each pair of a unit and a member. A thread that
// deals with all members runs up to four times the instructions, and those are most of such a call's time.
// Both forms fill the same lines, so members may mix them.
#pragma once

#include <heddle/algorithms/short_shot.cuh>
#include <heddle/channel/seat.cuh>
#include <heddle/instructions/shuffle.cuh>

namespace heddle::detail {

struct LaneShot {
  /// A rooted call has one member at one end anyway, and a function is called only once for an element.
  template <class Group, class C>
  static constexpr bool kServes = Group::scope != abi::Scope::thread && !kHas<C::kKind, Row::kRooted> &&
                                  meta::is_pointer_v<decltype(C::source)>;

  /// As `ShortShot::run`, for at most `seat.lane_units`.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, const Seat& seat, Collective<kKind, T, Sink, Source, Op>& c,
                                uint32_t count) {
    using Piece = ShortShot::Piece<T>;
    using Unit = typename Piece::Unit;
    using Result = typename meta::decay_t<decltype(c)>::Result;
    const auto mailbox = rounds.short_mailbox();
    const Piece piece{0, count};
    if (rounds.group().rank() >= Seat::lane_warps(rounds.group()) * kWarpSize) return rounds.record_call();
    // A lane without a unit or a member polls the last one, so that the warp stays whole.
    const uint32_t unit = least(seat.unit, piece.units() - 1);
    const bool exists = seat.unit < piece.units();
    const bool leads = all_of(exists, seat.member == 0);
    const uint32_t in_blocks = seat.member * count + unit * Piece::kElements;
    const int left = piece.left(unit);

    constexpr bool kSameForAll = !kHas<kKind, Row::kSrcPerMember>;
    Unit value =
        Piece::template read<true>(c.source + (kSameForAll ? unit * Piece::kElements : in_blocks), left);
    if (kSameForAll && HEDDLE_UNLIKELY(mailbox.multicasts())) {
      mailbox.multicast(unit, value, leads);
    } else {
      mailbox.send(seat.member, unit, value, exists);
    }
    rounds.record_call();

    const bool whole = left * int{sizeof(T)} > int{kLinePayload};
    wait_until([&] { return instr::in_whole_warp(mailbox.try_receive(value, seat.member, unit, whole)); },
               [&] { return rounds.mailbox().site(); });
    if constexpr (kHas<kKind, Row::kReduces>) {
      // The shuffles also keep a call in place from overwriting what a neighbour has yet to read.
      Accumulator<T, Op, Unit> total;
      total.start(value);
      mailbox.for_members([&](int other, bool any) {
        if (other == 0) return;
        const Unit theirs = instr::from_later_lane(value, other << Seat::run_bits(rounds.members()));
        if (any) total.add(c.op, theirs, leads ? left : 0);
      });
      Piece::template write<Result>(piece.at(c.sink, unit), leads ? left : 0,
                                    total.template result_as<Result>());
    } else {
      Piece::template write<T>(from(c.sink, in_blocks), exists ? left : 0, value);
    }
    // Or ptxas turns the last store into a branch, and the lanes that it parts are slow to meet again.
    Warp::sync();
  }
};

}  // namespace heddle::detail
