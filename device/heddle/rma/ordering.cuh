// Order and completion of one-sided calls. Both cover the calling thread's own calls and stores, and those of
// threads that it has synchronised with since. Each costs a system fence.
#pragma once

#include <heddle/routes/network_ring.cuh>
#include <heddle/routes/route_set.cuh>

namespace heddle {

/// Earlier puts, atomics and stores to a PE arrive there before later ones. The network keeps that order
/// itself.
HEDDLE_DEVICE void fence() {
  detail::require_initialized();
  instr::fence_release();  // with the next store or signal, this forms the release that a wait acquires
}

/// Returns once earlier puts, atomics and stores over `RouteSet` have arrived on every PE.
template <class RouteSet>
HEDDLE_DEVICE void quiet(RouteSet /*routes*/) {
  detail::require_initialized();
  if (RouteSet::kNetwork && HEDDLE_UNLIKELY(detail::state().network != nullptr)) detail::network::quiet();
  instr::fence_sequential();  // no weaker fence keeps an earlier store before a later load
}
/// Static, since its routes are the file's.
[[maybe_unused]] static HEDDLE_DEVICE void quiet() { quiet(FileRoutes{}); }

}  // namespace heddle
