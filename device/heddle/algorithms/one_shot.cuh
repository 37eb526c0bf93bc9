// One shot: each member stores what the others need in their mailboxes, and polls its own.
// short_shot.cuh is the form for short messages.
#pragma once

#include <heddle/algorithms/tiles.cuh>

namespace heddle {

/// The least latency: one trip and no fence, at twice the bytes. A message that is larger than the mailbox
/// takes several rounds. Any source and any sink; the members must map each other.
struct OneShot {
  static constexpr abi::Algorithm id = abi::Algorithm::one_shot;

  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op>
  HEDDLE_DEVICE static void run(Rounds& rounds, detail::Collective<kKind, T, Sink, Source, Op> c) {
    using namespace detail;
    using Group = decltype(rounds.group());
    // A block has its warps to keep loads in flight, and may be too large for the registers that more would
    // take.
    constexpr bool kDeep = Group::scope <= abi::Scope::warp && sizeof(Wide<T, Op>) == sizeof(T);
    constexpr uint32_t kLinesInFlight = kHas<kKind, Row::kRooted> ? 1 : (kDeep ? 4 : 2);
    using Tile = detail::Tile<Group, T, Unit<T>, kLinesInFlight>;
    using Result = typename decltype(c)::Result;
    const auto group = rounds.group();
    const int me = rounds.rank();
    const bool is_root = me == c.root;

    for_pieces<T>(c.part, lines_of(rounds.members()) / kLinesOf<Unit<T>>, [&](Piece<T> piece) {
      const Mailbox mailbox = rounds.next_round();
      const uint32_t units = piece.units();
      const auto load = [&](int member, Tile& tile) {
        tile.load(c.source, piece.place(0, kHas<kKind, Row::kSrcPerMember> ? c.block(member) : 0));
      };
      // Takes the tile of `member` from the mailbox or, if that is this one, from the source.
      const auto fetch = [&](int member, Tile& tile) {
        member == me ? load(me, tile) : tile.receive(mailbox, member);
      };

      if constexpr (kHas<kKind, Row::kRooted>) rounds.signal(false);  // so that all hear from all
      if constexpr (kHas<kKind, Row::kSrcPerMember>) {
        for_tiles_of_others<Tile>(group, rounds.members(), units, [&](int member, Tile& tile) {
          load(member, tile);
          tile.send(mailbox, member);
        });
      } else if (!kHas<kKind, Row::kRooted> || is_root != kHas<kKind, Row::kReduces>) {
        // The thread that sends a unit of a reduction also overwrites it, so the call may be in place.
        for_tiles<Tile>(group, 1, units, [&](int /*member*/, Tile& tile) {
          load(me, tile);
          kKind == abi::Kind::reduce_to_root ? tile.send(mailbox, c.root) : tile.send_to_others(mailbox);
        });
      }

      if constexpr (kHas<kKind, Row::kRooted>) rounds.await(false);

      if constexpr (kHas<kKind, Row::kReduces>) {
        for_tiles<Tile>(group, !kHas<kKind, Row::kRooted> || is_root ? 1 : 0, units,
                        [&](int /*member*/, Tile& tile) {
                          Accumulator<T, Op, Unit<T>> totals[Tile::kUnits] = {};
                          HEDDLE_NO_UNROLL
                          for (int member = 0; member < rounds.size(); ++member) {
                            fetch(member, tile);
                            Tile::each(tile.within(piece.place(0)), [&](uint32_t b, Place place) {
                              if (member == 0) totals[b].start(tile.values[b]);
                              if (member != 0) totals[b].add(c.op, tile.values[b], place.left);
                            });
                          }
                          Tile::each(tile.within(piece.place(0)), [&](uint32_t b, Place place) {
                            write<Result>(c.sink, place, totals[b].template result_as<Result>());
                          });
                        });
      } else {
        // This member's own block comes first, while the others' are on their way.
        for_tiles<Tile>(
            group, kHas<kKind, Row::kRooted> ? 1 : rounds.size(), units, [&](int turn, Tile& tile) {
              const int member = kHas<kKind, Row::kRooted> ? c.root : rounds.members().after(turn);
              const uint64_t block = kHas<kKind, Row::kDstPerMember> ? c.block(member) : 0;
              fetch(member, tile);
              tile.template store<T>(c.sink, piece.place(0, block));
            });
      }

      group.sync();  // the sink is whole, and the round read, for every thread
    });
  }
};

}  // namespace heddle
