// A short call on a team that spans the network: one shot of its mailbox (channel/network_mailbox.cuh).
// A reduction then combines the operands in rank order.
#pragma once

#include <heddle/abi/crossovers.hpp>
#include <heddle/algorithms/collective.cuh>
#include <heddle/channel/network_mailbox.cuh>

namespace heddle::detail::network {

/// The bytes of a slot, for a call that is short.
template <class Rounds, class C>
HEDDLE_DEVICE uint32_t slot_bytes_of(const Rounds& rounds, const C& c) {
  const uint32_t parts = kHas<C::kKind, Row::kSrcPerMember> ? tables_of(rounds.team()).largest : 1;
  return parts * Shot::padded(static_cast<uint32_t>(c.count * sizeof(typename C::Element)));
}

/// Whether the call goes over the network, is short, and fits the mailboxes and the ring. All members find
/// the same.
template <class Rounds, class C>
HEDDLE_DEVICE bool suits_shot(const Rounds& rounds, const C& c) {
  const uint64_t bytes = c.count * sizeof(typename C::Element);
  return rounds.mover().is_network() &&
         abi::suits_network_shot(state().tuning, C::kKind, bytes, rounds.size()) &&
         slot_bytes_of(rounds, c) <= room_in_slot(rounds.members());
}

template <class Rounds, abi::Kind kKind, class T, class Op>
HEDDLE_DEVICE void run_shot(Rounds& rounds, const Collective<kKind, T, T*, const T*, Op>& c) {
  const auto group = rounds.group();
  const Mailbox mailbox = rounds.template next_round<false>();
  rounds.record_call();
  Shot shot{mailbox.site(),
            reinterpret_cast<const char*>(c.source + c.part.first),
            reinterpret_cast<char*>(c.sink + c.part.first),
            c.count * sizeof(T),
            static_cast<uint32_t>(c.part.count * sizeof(T)),
            slot_bytes_of(rounds, c),
            c.root,
            static_cast<uint8_t>(abi::row_of(kKind).traits)};
  shoot<Build::lean>(rounds, shot);
  if constexpr (kHas<kKind, Row::kReduces>) {
    group.sync();  // the operands fall to other threads than loaded them
    Op op = c.op;
    combine<T>(
        {shot.slot_of(0) + shot.part_at(shot.domains().own_place), shot.slot_bytes, nullptr, rounds.size(),
         shot.receives() ? shot.bytes / uint32_t{sizeof(T)} : 0, nullptr, false, shot.sink, shot.lanes},
        op);
  }
  group.sync();  // the sink is whole, and the round read, for every thread
}

}  // namespace heddle::detail::network
