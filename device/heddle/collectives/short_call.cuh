// The usual call in a kernel: a round of flags or of one shot, on a mapped team. One test without branches
// finds it, and leaves all else to run.cuh.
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

/// Whether sending does no harm, even if the call is wrong. Its other rules are checked while the lines
/// travel.
template <class C>
HEDDLE_DEVICE bool is_safe_to_send(const C& c, const Members& members) {
  const Arguments a = arguments_of(c);
  const bool has_source = a.src.is_memory && (C::kKind != abi::Kind::broadcast || members.rank() == c.root);
  return !kChecks ||
         all_of(!kHas<C::kKind, Row::kRooted> ||
                    static_cast<uint32_t>(c.root) < static_cast<uint32_t>(members.size()),
                !has_source || a.src.address != nullptr, number_of(a.src.address) % a.alignment == 0);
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
                  is_in_words<T>(c.sink, count), is_in_words<T>(c.source, count), is_safe_to_send(c, members),
                  !staged, !rounds.scrub_is_due());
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

/// That of an empty message wraps.
template <class C>
HEDDLE_DEVICE uint32_t last_unit_of(const C& c) {
  return (static_cast<uint32_t>(narrowed(c).count) - 1) / ShortShot::Piece<typename C::Element>::kElements;
}

/// Stands in a lone call for the Channel that the caller would hold.
struct NoChannel {
  HEDDLE_DEVICE static void retake_seat() {}
};

/// `kHasLanes`: the caller's warp has lanes for the message.
template <bool kHasLanes, class Rounds, class C, class Held>
HEDDLE_DEVICE void run_short_shot(Rounds& rounds, const Seat& seat, const C& given,
                                  [[maybe_unused]] Held& held) {
  using Group = decltype(rounds.group());
  C c = narrowed(given);
  const auto count = static_cast<uint32_t>(c.count);
  c.given.count %= Seat::kTooMany;  // no change, but it shortens the hash
  rounds.assume_regular();
  begin_on(mapped_route_of(rounds, c, OneShot::id), rounds, c, OneShot::id);
  rounds.template next_round<false>();
  const auto after_sending = [&] {
    if (count - 1 >= Seat::kTooMany) __builtin_unreachable();  // which shortens the checks
    // In a block, that falls to the last warp, which has the least to do.
    if constexpr (Group::scope <= abi::Scope::warp) rounds.claim_early();
    check_arguments(c, rounds.members(), OneShot::id, rounds.call());
    rounds.record_call();
  };
  if constexpr (kHasLanes) {
    LaneShot::run(rounds, seat, c, count, after_sending);
  } else {
    // Other warps have the lanes, and this one only keeps the records.
    if (LaneShot::kServes<Group, C> && Group::scope != abi::Scope::warp &&
        last_unit_of(given) < seat.lane_units)
      return rounds.record_call();
    ShortShot::run(rounds, c, count, after_sending);
    // A wait for all members at once has had the seat's registers.
    if constexpr (C::kKind != abi::Kind::broadcast) held.retake_seat();
  }
}

/// Whether the caller's warp may have a part in a short call. The first and the last always do. The others go
/// straight to the closing sync, since they would take issue slots.
template <class Group, class C>
HEDDLE_DEVICE bool is_busy(Group group, const Seat& seat, const C& c) {
  constexpr bool kPayload = kHas<C::kKind, Row::kPayload>;
  if constexpr (!meta::is_same_v<Group, Block>) {
    return true;
  } else if constexpr (kPayload && LaneShot::kServes<Group, C>) {
    return last_unit_of(c) >= seat.idle_units;
  } else {
    const uint32_t first = group.rank() / kWarpSize * kWarpSize;
    return any_of(first <= (kPayload ? last_unit_of(c) : state().n_pes - 1U),
                  first + kWarpSize >= group.size());
  }
}

/// Makes the call if it is short, and tells whether it was. The caller syncs the group next.
/// On a `held` channel all warps call this, and else only the busy ones.
template <class Rounds, class C, class Held>
HEDDLE_DEVICE bool try_short(Rounds& rounds, const Seat& seat, const C& c, Held& held) {
  constexpr bool kPayload = kHas<C::kKind, Row::kPayload>;
  const bool fits = is_short(rounds, seat, c);
  if constexpr (kPayload && LaneShot::kServes<decltype(rounds.group()), C>) {
    // The shortest calls take just this branch.
    if (all_of(fits, seat.has_lanes_for(last_unit_of(c)))) {
      assume_initialized();
      run_short_shot<true>(rounds, seat, c, held);
      rounds.end_call();
      return true;
    }
  }
  if (HEDDLE_UNLIKELY(!fits)) return false;
  if (!meta::is_same_v<Held, NoChannel> && !is_busy(rounds.group(), seat, c)) return true;
  assume_initialized();
  if constexpr (kPayload) {
    run_short_shot<false>(rounds, seat, c, held);
  } else {
    run_short_flags(rounds, c);
  }
  rounds.end_call();
  return true;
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
