// Two shots for a sum of aligned words that fits one round, in a team that has `abi::kSmall`. Members may mix
// this form with that of algorithms/two_shot.cuh, since both fill the same lines.
#pragma once

#include <heddle/algorithms/short_shot.cuh>

namespace heddle::host {

/// Takes the round that has begun. A thread has the same unit of every member's slice, so each step has the
/// loads for all members in flight. The caller syncs the group next.
template <class Rounds, class T>
HEDDLE_DEVICE void sum_in_two_shots(Rounds& rounds, T* sink, const T* source, uint32_t count) {
  using Piece = detail::ShortShot::Piece<T>;
  using Unit = typename Piece::Unit;
  const auto group = rounds.group();
  const auto mailbox = rounds.short_mailbox();
  const Piece piece{0, count};
  const uint32_t slice = (piece.units() - 1) / mailbox.size + 1;
  Unit values[decltype(mailbox)::kMostMembers];
  // Lanes past the end poll the last unit, so that the warp stays whole.
  const auto receive_all = [&](uint32_t first, uint32_t unit) {
    mailbox.receive_all(rounds, values, first + detail::least(unit, slice - 1), true);
  };

  // In the mailbox, the slices that are sent lie behind the finished ones.
  detail::for_units(group, slice, [&](uint32_t unit, bool exists) {
    mailbox.for_members(
        [&](int member, bool /*any*/) {
          const uint32_t at = member * slice + unit;
          values[member] = Piece::read(piece.at(source, at), exists ? piece.left(at) : 0);
        },
        [&](int member, bool any) {
          mailbox.send(member, slice + unit, values[member], detail::all_of(exists, any));
        });
  });
  rounds.record_call();
  detail::for_units(group, slice, [&](uint32_t unit, bool exists) {
    receive_all(slice, unit);
    Sum sum;
    detail::Accumulator<T, Sum, Unit> total;
    mailbox.for_members([&](int member, bool any) {
      if (member == 0) total.start(values[0]);
      if (member != 0 && any) total.add(sum, values[member]);
    });
    mailbox.send_all(unit, total.result(), exists);
  });
  detail::for_units(group, slice, [&](uint32_t unit, bool exists) {
    receive_all(0, unit);
    mailbox.for_members([&](int member, bool /*any*/) {
      const uint32_t at = member * slice + unit;
      Piece::template write<T>(piece.at(sink, at), exists ? piece.left(at) : 0, values[member]);
    });
  });
}

}  // namespace heddle::host
