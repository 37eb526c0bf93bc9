// Order and completion of one-sided calls. Both cover the calling thread's own calls and stores, and those of
// threads that it has synchronised with since.
#pragma once

#include <heddle/rma/unmapped.cuh>

namespace heddle {

/// Earlier puts, atomics and stores to a PE arrive there before later ones.
HEDDLE_DEVICE void fence() {
  detail::require_initialized();
  detail::order_unmapped();
  instr::fence_release();  // with the next store or signal, this forms the release that a wait acquires
}

/// Returns once earlier puts, atomics and stores have arrived on every PE.
HEDDLE_DEVICE void quiet() {
  detail::require_initialized();
  detail::complete_unmapped();
  instr::fence_sequential();  // no weaker fence keeps an earlier store before a later load
}

}  // namespace heddle
