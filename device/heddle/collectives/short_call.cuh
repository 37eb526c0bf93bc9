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

template <bool kOpens, class Rounds, class C>
HEDDLE_DEVICE bool run_short_flags(Rounds& rounds, const C& c) {
  const Members& members = rounds.members();
  const bool unstaged = staged_route(rounds.routes(), members, {}) == abi::Route::peer;
  if (HEDDLE_UNLIKELY(!all_of(members.has(abi::kMapped), unstaged, !rounds.completes_puts(C::kKind),
                              !rounds.scrub_is_due())))
    return false;
  assume_initialized();
  if constexpr (kOpens) rounds.open();
  begin_on(mapped_route_of(rounds, c, Flags::id), rounds, c, Flags::id);
  rounds.template next_round<false>();
  rounds.template signal<true>(C::kKind == abi::Kind::barrier);
  rounds.record_call();
  rounds.await(true);
  return true;
}

template <bool kOpens, class Rounds, class C>
HEDDLE_DEVICE bool run_short_shot(Rounds& rounds, C c) {
  using T = typename C::Element;
  constexpr abi::Scope kScope = decltype(rounds.group())::scope;
  const Members& members = rounds.members();
  // Narrowed, so that all that follows is 32-bit arithmetic.
  const uint64_t given = c.given.count;
  const uint32_t ratio = c.given.element_bytes / sizeof(T);
  const uint32_t count = static_cast<uint32_t>(given) * ratio;
  c.given.count = static_cast<uint32_t>(given);
  c.count = count;

  constexpr uint32_t kTooMany = 1 << 15;
  const uint32_t limit =
      abi::one_shot_limit(state().tuning, C::kKind, kScope) >> greatest(members.rank_bits(), 2U);
  const uint32_t most = least(least(limit, abi::payload_of(members.rows())), kTooMany - 1) / sizeof(T);
  const bool staged = is_staged<T, typename C::Operator>(arguments_of(c), kScope, members, rounds.routes());
  if (HEDDLE_UNLIKELY(!all_of(given - 1 < most / ratio, members.has(abi::kSmall),
                              is_in_words<T>(c.sink, count), is_in_words<T>(c.source, count),
                              examine<true>(c, members, OneShot::id).passes, !staged,
                              !rounds.scrub_is_due())))
    return false;
  assume_initialized();
  if (c.given.count >= kTooMany) __builtin_unreachable();  // which shortens the hash
  if constexpr (kOpens) rounds.open();
  rounds.assume_regular();
  begin_on(mapped_route_of(rounds, c, OneShot::id), rounds, c, OneShot::id);
  rounds.template next_round<false>();
  if constexpr (LaneShot::kServes<decltype(rounds.group()), C>) {
    if (count <= LaneShot::most_elements<T>(rounds.group(), members.rank_bits())) {
      LaneShot::run(rounds, c, count);
      return true;
    }
  }
  ShortShot::run(rounds, c, count);
  return true;
}

/// Makes the call and gives true if it is short. The caller syncs the group next.
/// `kOpens`: the channel has been loaded, but not yet taken.
template <bool kOpens, class Rounds, class C>
HEDDLE_DEVICE bool run_short(Rounds& rounds, const C& c) {
  if constexpr (kHas<C::kKind, Row::kPayload>) {
    if (!run_short_shot<kOpens>(rounds, c)) return false;
  } else {
    if (!run_short_flags<kOpens>(rounds, c)) return false;
  }
  rounds.end_call();
  rounds.confirm_claim();
  return true;
}

/// Gives `attempt()`, and syncs the group. In a block, the warps that a short call leaves idle go straight to
/// that sync: they would take issue slots from the others.
template <class Group, class C, class Attempt>
HEDDLE_DEVICE bool in_busy_warps(Group group, const C& c, uint32_t rank_bits, Attempt attempt) {
  if constexpr (meta::is_same_v<Group, Block>) {
    using T = typename C::Element;
    const auto count = static_cast<uint32_t>(c.given.count * (c.given.element_bytes / sizeof(T)));
    uint32_t lanes =
        kHas<C::kKind, Row::kPayload> ? count / (8 / least<uint32_t>(sizeof(T), 8)) + 1 : state().n_pes;
    if constexpr (kHas<C::kKind, Row::kPayload> && LaneShot::kServes<Group, C>) {
      if (count <= LaneShot::most_elements<T>(group, rank_bits))
        lanes = LaneShot::lanes_for<T>(count, rank_bits);
    }
    const uint32_t first = group.rank() / kWarpSize * kWarpSize;
    // The last warp keeps the records.
    const bool busy = any_of(first < lanes, first + kWarpSize >= group.size());
    return instr::sync_block_and(!busy || attempt());
  } else {
    const bool done = attempt();
    group.sync();
    return done;
  }
}

}  // namespace heddle::detail
