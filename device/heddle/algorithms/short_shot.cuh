// One shot for a short message, in one round. Latency is instructions in series, so there is no loop over
// units, and accesses are predicated rather than branched around. Members may mix this form with that of
// one_shot.cuh, since both fill the same lines.
#pragma once

#include <heddle/algorithms/one_shot.cuh>
#include <heddle/instructions/shuffle.cuh>

namespace heddle::detail {

struct ShortShot {
  /// `c.part` has been narrowed to 32 bits.
  template <class Rounds, class C, class T = typename C::Element>
  HEDDLE_DEVICE static bool serves(const Rounds& rounds, const C& c) {
    constexpr uint32_t kTurns = decltype(rounds.group())::scope == abi::Scope::thread ? 4 : 1;
    const auto count = static_cast<uint32_t>(c.part.count);
    const uint32_t units = (count - 1) / kUnitElements<T>;  // less one, and huge for none
    const auto in_words = static_cast<uint32_t>(c.count | count);
    return all_of(units < rounds.group().size() * kTurns,
                  units < lines_of(rounds.members()) / kLinesOf<Unit<T>>, is_in_words<T>(c.sink, in_words),
                  is_in_words<T>(c.source, in_words), rounds.members().has(abi::kMapped),
                  rounds.members().is_regular(), !rounds.scrub_is_due());
  }

  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, Collective<kKind, T, Sink, Source, Op> c) {
    const Mailbox mailbox = rounds.template next_round<false>();
    const Piece<T> piece{c.part.first, static_cast<uint32_t>(c.part.count)};
    constexpr bool kFitsShuffle = !kHas<kKind, Row::kReduces> || sizeof(Unit<T>) == sizeof(uint64_t);
    if constexpr (!kHas<kKind, Row::kRooted> && kFollowsLanes<decltype(rounds.group())> && kFitsShuffle) {
      if (one_line_each(rounds, c, piece, mailbox.in_step(true))) return;
    }
    OneShot::one_round<true>(rounds, c, piece, mailbox);
  }

 private:
  template <class Group>
  static constexpr bool kFollowsLanes =
      meta::is_same_v<Group, Warp> || meta::is_same_v<Group, Warpgroup> || meta::is_same_v<Group, Block>;

  /// Every thread makes one store and one poll, if there is a thread for each unit of each member. A
  /// reduction has the members of one unit in neighbouring lanes, and a copy the units of one member.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static bool one_line_each(Rounds& rounds, Collective<kKind, T, Sink, Source, Op>& c,
                                          Piece<T> piece, Mailbox mailbox) {
    using Result = typename Collective<kKind, T, Sink, Source, Op>::Result;
    constexpr bool kReduces = kHas<kKind, Row::kReduces>;
    const auto group = rounds.group();
    const auto members = static_cast<uint32_t>(rounds.size());
    const uint32_t majors = kReduces ? piece.units() : members;
    const uint32_t shift = instr::ceil_log2(kReduces ? members : piece.units());
    const bool has_lanes = !kReduces || all_of(members <= kWarpSize, group.size() % kWarpSize == 0);
    if (!all_of(majors <= group.size() >> shift, has_lanes, !mailbox.multicasts())) return false;

    const uint32_t major = group.rank() >> shift;
    const uint32_t minor = group.rank() - (major << shift);
    const auto peer = static_cast<int>(kReduces ? minor : major);
    const uint32_t unit = kReduces ? major : minor;
    const bool exists = all_of(peer < rounds.size(), unit < piece.units());
    const bool travels = all_of(exists, peer != rounds.rank());
    const bool warp_is_busy = group.rank() / kWarpSize * kWarpSize < majors << shift;
    Unit<T> value{};
    if (warp_is_busy) {
      value = read<T, true>(
          c.source, piece.place(unit, kHas<kKind, Row::kSrcPerMember> ? c.block(peer) : 0).only_if(exists));
      mailbox.send(peer, unit, value, travels);
    }
    rounds.record_call();
    if (warp_is_busy) {
      value = mailbox.receive(peer, unit, travels, value);
      if constexpr (kReduces) {
        const Place place = piece.place(unit);
        const auto total = combine_lanes<T>(value, group.rank() - minor, members, place.left, c.op);
        write<Result, true>(c.sink, place.only_if(peer == rounds.rank()), total.template result_as<Result>());
      } else {
        write<T, true>(c.sink, piece.place(unit, c.block(peer)).only_if(exists), value);
      }
    }
    group.sync();  // the sink is whole, and the round read, for every thread
    return true;
  }

  /// The values of `lanes` lanes from `first` on, combined in order.
  template <class T, class Op>
  HEDDLE_DEVICE static Accumulator<T, Op, Unit<T>> combine_lanes(Unit<T> own, uint32_t first, uint32_t lanes,
                                                                 int elements, Op& op) {
    constexpr uint32_t kRun = 7;  // the other members of one NVLink baseboard
    const auto of = [&](uint32_t lane) {
      return instr::bit_cast<Unit<T>>(
          instr::from_lane((first + lane) % kWarpSize, instr::bit_cast<uint64_t>(own)));
    };
    Accumulator<T, Op, Unit<T>> total;
    total.start(of(0));
    uint32_t lane = 1;
    HEDDLE_NO_UNROLL
    do {
      HEDDLE_UNROLL
      for (uint32_t b = 0; b < kRun; ++b, ++lane) {
        const Unit<T> value = of(lane);
        if (lane < lanes) total.add(op, value, elements);
      }
    } while (lane < lanes);
    return total;
  }
};

}  // namespace heddle::detail
