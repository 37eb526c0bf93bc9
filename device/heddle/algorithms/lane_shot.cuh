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

  /// As `ShortShot::run`, by the warps for which `seat.has_lanes_for` the message.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op, class AfterSending>
  HEDDLE_DEVICE static void run(Rounds& rounds, const Seat& seat, Collective<kKind, T, Sink, Source, Op>& c,
                                uint32_t count, AfterSending after_sending) {
    using Piece = ShortShot::Piece<T>;
    using Unit = typename Piece::Unit;
    using Result = typename meta::decay_t<decltype(c)>::Result;
    const auto mailbox = rounds.short_mailbox();
    const Members& members = rounds.members();
    const Piece piece{0, count};
    const int left = piece.left(seat.unit);
    const uint64_t buffer = uint64_t{rounds.progress().epoch % 2} * seat.buffer_bytes;

    // One store of a warp reaches all members, so the switch would gain nothing.
    const uint32_t block = seat.member * count;
    const Unit own = piece.read_unit(c.source + (kHas<kKind, Row::kSrcPerMember> ? block : 0), seat.unit);
    mailbox.send_to(reinterpret_cast<Line*>(seat.sent + buffer), own, left > 0);
    after_sending();

    constexpr bool kReduces = kHas<kKind, Row::kReduces>;
    auto sink = from(c.sink, (kReduces ? 0 : block) + seat.unit * Piece::kElements);
    if constexpr (meta::is_pointer_v<Sink>) sink = instr::as_base(sink);  // worked out while the lines travel
    const bool whole = left * int{sizeof(T)} > int{kLinePayload};
    const char* const polled = left > 0 ? seat.polled + buffer : mailbox.buffer;
    const Unit value = mailbox.receive_from(rounds, reinterpret_cast<const Line*>(polled), whole, left > 0);
    if constexpr (kReduces) {
      // The shuffles also keep a call in place from overwriting what a neighbour has yet to read.
      const int kept = seat.member == 0 ? left : 0;
      const auto total = members.size() > 4   ? combine<8, T>(value, members.size(), c.op, kept)
                         : members.size() > 2 ? combine<4, T>(value, members.size(), c.op, kept)
                                              : combine<2, T>(value, members.size(), c.op, kept);
      Piece::template write<Result>(sink, kept, total.template result_as<Result>());
    } else {
      Piece::template write<T>(sink, left, value);
    }
    // Or ptxas turns the last store into a branch, and the lanes that it parts are slow to meet again.
    Warp::sync();
  }

 private:
  /// For the lanes of the first member, where a warp has `kRuns` runs. All shuffles are in flight together.
  template <int kRuns, class T, class Unit, class Op>
  HEDDLE_DEVICE static Accumulator<T, Op, Unit> combine(const Unit& value, int members, Op& op,
                                                        int elements) {
    Unit theirs[kRuns];
    HEDDLE_UNROLL
    for (int run = 1; run < kRuns; ++run)
      theirs[run] = instr::from_later_lane(value, run * kWarpSize / kRuns);
    Accumulator<T, Op, Unit> total;
    total.start(value);
    HEDDLE_UNROLL
    for (int run = 1; run < kRuns; ++run) {
      if (run < members) total.add(op, theirs[run], elements);
    }
    return total;
  }
};

}  // namespace heddle::detail
