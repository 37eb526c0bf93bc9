// The shortest messages of short_shot.cuh, with a lane for each pair of a unit and a member. A thread that
// deals with all members runs up to four times the instructions, and those are most of such a call's time.
// Both forms fill the same lines, so members may mix them.
#pragma once

#include <heddle/algorithms/short_shot.cuh>
#include <heddle/instructions/shuffle.cuh>

namespace heddle::detail {

struct LaneShot {
  /// A rooted call has one member at one end anyway, and a function is called only once for an element.
  template <class Group, class C>
  static constexpr bool kServes = Group::scope != abi::Scope::thread && !kHas<C::kKind, Row::kRooted> &&
                                  meta::is_pointer_v<decltype(C::source)>;

  /// How many elements the group's whole warps have lanes for.
  template <class T, class Group>
  HEDDLE_DEVICE static uint32_t most_elements(Group group, uint32_t rank_bits) {
    return group.size() / kWarpSize * (kWarpSize * 8 / uint32_t{sizeof(T)}) >> rank_bits;
  }

  template <class T>
  HEDDLE_DEVICE static uint32_t lanes_for(uint32_t count, uint32_t rank_bits) {
    return ShortShot::Piece<T>{0, count}.units() << rank_bits;
  }

  /// As `ShortShot::run`, for at most `most_elements`.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, Collective<kKind, T, Sink, Source, Op>& c, uint32_t count) {
    using Piece = ShortShot::Piece<T>;
    using Unit = typename Piece::Unit;
    using Result = typename meta::decay_t<decltype(c)>::Result;
    const auto mailbox = rounds.short_mailbox();
    const Piece piece{0, count};

    // A warp has a run of units for each member in turn. Neighbours in one cell make one request of memory.
    constexpr uint32_t kLaneBits = 5;
    const uint32_t run_bits = kLaneBits - rounds.members().rank_bits();
    const uint32_t thread = rounds.group().rank();
    const uint32_t first_unit = thread / kWarpSize << run_bits;
    if (first_unit >= piece.units()) return rounds.record_call();
    const uint32_t own_unit = first_unit + (thread & ((1U << run_bits) - 1));
    const auto own_member = static_cast<int>(thread % kWarpSize >> run_bits);
    // A lane without a unit or a member polls the last one, so that the warp stays whole.
    const uint32_t unit = least(own_unit, piece.units() - 1);
    const int member = least(own_member, mailbox.size - 1);
    const bool exists = all_of(own_unit < piece.units(), own_member < mailbox.size);
    const bool leads = all_of(own_unit < piece.units(), own_member == 0);
    const uint32_t in_blocks = member * count + unit * Piece::kElements;
    const int left = piece.left(unit);

    constexpr bool kSameForAll = !kHas<kKind, Row::kSrcPerMember>;
    Unit value =
        Piece::template read<true>(c.source + (kSameForAll ? unit * Piece::kElements : in_blocks), left);
    if (kSameForAll && HEDDLE_UNLIKELY(mailbox.multicasts())) {
      mailbox.multicast(unit, value, leads);
    } else {
      mailbox.send(member, unit, value, exists);
    }
    rounds.record_call();

    const bool whole = left * int{sizeof(T)} > int{kLinePayload};
    wait_until([&] { return instr::in_whole_warp(mailbox.try_receive(value, member, unit, whole)); },
               [&] { return rounds.mailbox().site(); });
    if constexpr (kHas<kKind, Row::kReduces>) {
      // The shuffles also keep a call in place from overwriting what a neighbour has yet to read.
      Accumulator<T, Op, Unit> total;
      total.start(value);
      mailbox.for_members([&](int other, bool any) {
        if (other == 0) return;
        const Unit theirs = instr::from_later_lane(value, other << run_bits);
        if (any) total.add(c.op, theirs, leads ? left : 0);
      });
      Piece::template write<Result>(piece.at(c.sink, unit), leads ? left : 0,
                                    total.template result_as<Result>());
    } else {
      Piece::template write<T>(from(c.sink, in_blocks), exists ? left : 0, value);
    }
  }
};

}  // namespace heddle::detail
