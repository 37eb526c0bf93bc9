// One shot for a short message in a small team, with a lane for each unit of each member. Latency is
// instructions in series, and this way a lane makes one store and one poll. A reduction is then finished by
// shuffles. Members may mix this form with that of one_shot.cuh, since both fill the same lines.
#pragma once

#include <heddle/algorithms/units.cuh>
#include <heddle/instructions/shuffle.cuh>

namespace heddle::detail {

struct ShortShot {
  template <class T>
  using Piece = detail::Piece<T, 8, true>;

  /// Whether the group is made of warps.
  template <class Group>
  static constexpr bool kServes =
      meta::is_same_v<Group, Warp> || meta::is_same_v<Group, Warpgroup> || meta::is_same_v<Group, Block>;

  /// The units that a lane takes at most. Beyond that, polling several members at once is quicker.
  static constexpr uint32_t kTurns = 4;
  static constexpr uint32_t kTooMany = 1 << 15;  ///< elements, for any group

  /// The threads of a large group that have work, at most.
  template <class T>
  HEDDLE_DEVICE static uint32_t most_lanes(uint32_t elements) {
    return (elements / Piece<T>::kElements + 1) * abi::kSmallTeam;
  }
  /// The longest message, in elements, for a team that has `abi::kSmall`.
  template <class T, class Group>
  HEDDLE_DEVICE static uint32_t most_elements(Group group, const Members& members) {
    const uint32_t lanes = group.size() % abi::kSmallTeam == 0 ? group.size() * kTurns : 0;
    return least(lanes >> members.rank_bits(), lines_of(members) / kLinesOf<typename Piece<T>::Unit>) *
           Piece<T>::kElements;
  }

  /// Takes the round that has begun. The caller syncs the group next.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, Collective<kKind, T, Sink, Source, Op>& c) {
    using Unit = typename Piece<T>::Unit;
    using Result = typename meta::decay_t<decltype(c)>::Result;
    constexpr bool kSameForAll = kKind != abi::Kind::reduce_to_root && !kHas<kKind, Row::kSrcPerMember>;
    const auto group = rounds.group();
    const Mailbox mailbox = rounds.mailbox().in_step(true);
    const Piece<T> piece{0, static_cast<uint32_t>(c.count)};
    const uint32_t bits = rounds.members().rank_bits();
    const int me = rounds.rank();
    const auto member = static_cast<int>(group.rank() & ((1U << bits) - 1));
    const auto block = static_cast<uint32_t>(least(member, rounds.size() - 1)) * piece.count;
    const auto flows = [&](int from, int to) {
      return all_of(member < rounds.size(), kKind != abi::Kind::broadcast || from == c.root,
                    kKind != abi::Kind::reduce_to_root || to == c.root);
    };
    // A warp goes in whole or not at all.
    const auto for_turns = [&](auto visit) {
      HEDDLE_NO_UNROLL
      for (uint32_t lane = group.rank(); (lane - group.rank() % kWarpSize) >> bits < piece.units();
           lane += group.size()) {
        visit(lane >> bits, lane >> bits < piece.units());
      }
    };

    if constexpr (kHas<kKind, Row::kRooted>) rounds.signal(false);  // so that all hear from all
    if (kKind != abi::Kind::broadcast || me == c.root) {
      for_turns([&](uint32_t unit, bool exists) {
        Unit value{};
        if constexpr (kHas<kKind, Row::kSrcPerMember>) {
          if (meta::is_pointer_v<Source> || member < rounds.size())
            value = piece.read_unit(from(c.source, block), unit);
        } else if constexpr (meta::is_pointer_v<Source>) {
          value = piece.read_unit(c.source, unit);
        } else {
          if (member == 0)
            value = piece.read_unit(c.source, unit);  // a function is called once for an element
          value = from_lane(value, 0, bits);
        }
        if (kSameForAll && HEDDLE_UNLIKELY(mailbox.multicasts())) {
          if (all_of(exists, member == 0)) mailbox.multicast(unit, value);
        } else {
          mailbox.send(member, unit, value, all_of(exists, flows(me, member)));
        }
      });
    }
    rounds.record_call();
    if constexpr (kHas<kKind, Row::kRooted>) rounds.await(false);
    if (kKind == abi::Kind::reduce_to_root && me != c.root) return;

    for_turns([&](uint32_t unit, bool exists) {
      const bool takes = all_of(exists, flows(member, me));
      const int left = piece.left(unit);
      const Unit value = mailbox.receive(member, unit, takes, Unit{}, left * int{sizeof(T)});
      if constexpr (kHas<kKind, Row::kReduces>) {
        const int elements = member == 0 ? left : 0;
        Accumulator<T, Op, Unit> total;
        total.start(value);
        HEDDLE_UNROLL
        for (int other = 1; other < abi::kSmallTeam; ++other) {
          if (other > 1 && (other & (other - 1)) == 0 && other >= rounds.size()) break;
          const Unit theirs = from_lane(value, other, bits);
          if (other < rounds.size()) total.add(c.op, theirs, elements);
        }
        Piece<T>::template write<Result>(piece.at(c.sink, unit), elements,
                                         total.template result_as<Result>());
      } else {
        const auto sink =
            from(c.sink, (kHas<kKind, Row::kDstPerMember> ? block : 0) + unit * Piece<T>::kElements);
        Piece<T>::template write<T>(sink, takes ? left : 0, value);
      }
    });
  }

 private:
  /// The value of lane `index` in the caller's run of 2^bits lanes.
  template <class Value>
  HEDDLE_DEVICE static Value from_lane(Value value, int index, uint32_t bits) {
    uint32_t words[kLinesOf<Value>] = {};
    memcpy(words, &value, sizeof value);
    HEDDLE_UNROLL
    for (uint32_t& word : words) word = instr::from_lane(word, index, 1 << bits);
    memcpy(&value, words, sizeof value);
    return value;
  }
};

}  // namespace heddle::detail
