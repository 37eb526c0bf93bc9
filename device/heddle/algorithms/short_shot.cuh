// One shot for a message of aligned words that fits one round, in a team that has `abi::kSmall`. Members may
// mix this form with that of one_shot.cuh, since both fill the same lines.
#pragma once

#include <heddle/algorithms/units.cuh>

namespace heddle::detail {

struct ShortShot {
  template <class T>
  using Piece = detail::Piece<T, 8, true>;
  /// Whether a unit of two lines holds whole elements.
  template <class T>
  static constexpr bool kServes = 8 % sizeof(T) == 0;

  /// Takes the round that has begun, for the first `count` elements. `after_sending()` is for what can
  /// be done while the lines travel, and records the call. The caller syncs the group next.
  template <class Rounds, abi::Kind kKind, class T, class Sink, class Source, class Op, class AfterSending>
  HEDDLE_DEVICE static void run(Rounds& rounds, Collective<kKind, T, Sink, Source, Op>& c, uint32_t count,
                                AfterSending after_sending) {
    using Unit = typename Piece<T>::Unit;
    using Result = typename meta::decay_t<decltype(c)>::Result;
    const auto group = rounds.group();
    const auto mailbox = rounds.short_mailbox();
    constexpr int kMost = decltype(mailbox)::kMostMembers;
    // A block's other warps fill the time that sparing registers costs.
    [[maybe_unused]] constexpr bool kInBlock = decltype(group)::scope == abi::Scope::block;
    const Piece<T> piece{0, count};
    const bool is_root = mailbox.rank == c.root;

    if constexpr (kHas<kKind, Row::kRooted>) rounds.signal(false);  // so that all hear from all
    if (kKind != abi::Kind::broadcast || is_root) {
      for_units(group, piece.units(), [&](uint32_t unit, bool exists) {
        if constexpr (kHas<kKind, Row::kSrcPerMember>) {
          auto source = piece.at(c.source, unit);
          Unit values[kMost];
          mailbox.for_members(
              [&](int member, bool any) {
                values[member] = Piece<T>::read(step_on(source, c.count), any ? piece.left(unit) : 0);
              },
              [&](int member, bool any) { mailbox.send(member, unit, values[member], all_of(exists, any)); });
        } else if constexpr (kKind == abi::Kind::reduce_to_root) {
          mailbox.send(c.root, unit, piece.read_unit(c.source, unit), exists);
        } else {
          mailbox.send_all(unit, piece.read_unit(c.source, unit), exists);
        }
      });
    }
    after_sending();
    if constexpr (kHas<kKind, Row::kRooted>) rounds.await(false);
    if (kKind == abi::Kind::reduce_to_root && !is_root) return;

    for_units(group, piece.units(), [&](uint32_t unit, bool /*exists*/) {
      // Lanes past the end poll the last unit, so that the warp stays whole.
      const uint32_t polled = least(unit, piece.units() - 1);
      const bool whole = piece.left(polled) * int{sizeof(T)} > int{kLinePayload};
      auto sink = piece.at(c.sink, unit);
      const int left = piece.left(unit);
      Unit values[kMost];
      if constexpr (kKind == abi::Kind::broadcast) {
        Piece<T>::template write<T>(sink, left, mailbox.receive(rounds, c.root, polled, whole));
      } else if constexpr (kHas<kKind, Row::kReduces>) {
        mailbox.template receive_all<kInBlock>(rounds, values, polled, whole);
        Accumulator<T, Op, Unit> total;
        mailbox.for_members([&](int member, bool any) {
          if (member == 0) total.start(values[0]);
          if (member != 0 && any) total.add(c.op, values[member], left);
        });
        Piece<T>::template write<Result>(sink, left, total.template result_as<Result>());
      } else {
        mailbox.template receive_all<kInBlock>(rounds, values, polled, whole);
        mailbox.for_members([&](int member, bool any) {
          Piece<T>::template write<T>(step_on(sink, c.count), any ? left : 0, values[member]);
        });
      }
    });
  }
};

}  // namespace heddle::detail
