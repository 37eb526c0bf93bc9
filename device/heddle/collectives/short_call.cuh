// The usual call in a kernel: a round of flags or of one shot, on a mapped team, with nothing wrong. One test
// without branches finds it, and leaves all else to run.cuh, faults included.
#pragma once

#include <heddle/collectives/begin.cuh>

namespace heddle::detail {

/// Whether a call tries `run_short` first. One that names its algorithm holds only that.
template <class Algorithm, class C, class RouteSet>
inline constexpr bool kMayBeShort =
    meta::is_same_v<Algorithm, Flags> ? RouteSet::kAll
                                      : kIsAutomatic<Algorithm> && ShortShot::kServes<typename C::Element>;

/// The same call with 32-bit counts, for all that follows. Right only if it is short.
template <class C>
HEDDLE_DEVICE C narrowed(C c) {
  c.given.count = static_cast<uint32_t>(c.given.count);
  c.count = static_cast<uint32_t>(c.given.count * (c.given.element_bytes / sizeof(typename C::Element)));
  return c;
}

/// Equal in all threads of the group.
template <class Rounds, class C>
HEDDLE_DEVICE bool is_short(const Rounds& rounds, const Seat& seat, const C& given) {
  const Members& members = rounds.members();
  if constexpr (kHas<C::kKind, Row::kPayload>) {
    using T = typename C::Element;
    const C c = narrowed(given);
    const auto count = static_cast<uint32_t>(c.count);
    const bool staged = is_staged<T, typename C::Operator>(arguments_of(c), decltype(rounds.group())::scope,
                                                           members, rounds.routes());
    return all_of(given.given.count - 1 < seat.most_bytes(C::kKind) / c.given.element_bytes,
                  is_in_words<T>(c.sink, count), is_in_words<T>(c.source, count),
                  examine<true>(c, members, OneShot::id).passes, !staged, !rounds.scrub_is_due());
  } else {
    const bool unstaged = staged_route(rounds.routes(), members, {}) == abi::Route::peer;
    return all_of(members.has(abi::kMapped), unstaged, !rounds.completes_puts(C::kKind),
                  !rounds.scrub_is_due());
  }
}

template <class Rounds, class C>
HEDDLE_DEVICE void run_short_flags(Rounds& rounds, const C& c) {
  begin_on(mapped_route_of(rounds, c, Flags::id), rounds, c, Flags::id);
  rounds.template next_round<false>();
  rounds.template signal<true>(C::kKind == abi::Kind::barrier);
  rounds.record_call();
  rounds.await(true);
}

template <class Rounds, class C>
HEDDLE_DEVICE void run_short_shot(Rounds& rounds, const Seat& seat, C c) {
  const auto count = static_cast<uint32_t>(c.count);
  c.given.count %= Seat::kTooMany;  // no change, but it shortens the hash
  rounds.assume_regular();
  begin_on(mapped_route_of(rounds, c, OneShot::id), rounds, c, OneShot::id);
  rounds.template next_round<false>();
  if constexpr (LaneShot::kServes<decltype(rounds.group()), C>) {
    if (count <= seat.lane_units * ShortShot::Piece<typename C::Element>::kElements)
      return LaneShot::run(rounds, seat, c, count);
  }
  ShortShot::run(rounds, c, count);
}

/// Makes a call that `is_short`. The caller syncs the group next.
template <class Rounds, class C>
HEDDLE_DEVICE void run_short(Rounds& rounds, const Seat& seat, const C& c) {
  assume_initialized();
  if constexpr (kHas<C::kKind, Row::kPayload>) {
    run_short_shot(rounds, seat, narrowed(c));
  } else {
    run_short_flags(rounds, c);
  }
  rounds.end_call();
}

/// Whether the caller's warp may have a part in a short call. The first and the last always do. The others go
/// straight to the closing sync, since they would take issue slots.
template <class Group, class C>
HEDDLE_DEVICE bool is_busy(Group group, const Seat& seat, const C& c) {
  constexpr bool kPayload = kHas<C::kKind, Row::kPayload>;
  // An empty message wraps, and so keeps all warps busy.
  const uint32_t last_unit =
      (static_cast<uint32_t>(narrowed(c).count) - 1) / ShortShot::Piece<typename C::Element>::kElements;
  if constexpr (!meta::is_same_v<Group, Block>) {
    return true;
  } else if constexpr (kPayload && LaneShot::kServes<Group, C>) {
    return last_unit >= seat.idle_units;
  } else {
    const uint32_t first = group.rank() / kWarpSize * kWarpSize;
    return any_of(first <= (kPayload ? last_unit : state().n_pes - 1U), first + kWarpSize >= group.size());
  }
}

/// Syncs the group, and tells whether `holds` in all threads. Only in a block may they differ.
template <class Group>
HEDDLE_DEVICE bool sync_and(Group group, bool holds) {
  if constexpr (meta::is_same_v<Group, Block>) {
    return instr::sync_block_and(holds);
  } else {
    group.sync();
    return holds;
  }
}

}  // namespace heddle::detail
