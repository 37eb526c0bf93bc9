// NVSHMEM's counted signals, on every route: a put, and then a signal that adds its bytes.
#pragma once

#include <heddle/nvshmem/constants.h>

#include <heddle/nvshmem/lent_transfers.cuh>
#include <heddle/rma/wait.cuh>

namespace heddle::nvshmem {
namespace {

/// Refuses what NVSHMEM refuses, although only the fabric's own counters need the alignments.
template <class Group>
HEDDLE_DEVICE int put_counted(Group group, void* dest, const void* source, size_t bytes, uint64_t* counter,
                              int pe) {
  using detail::number_of;
  detail::require_initialized();
  if (!detail::is_pe(pe)) return NVSHMEMX_ERROR_INVALID_VALUE;
  if (bytes == 0) return NVSHMEMX_SUCCESS;
  const bool aligned =
      (number_of(dest) | number_of(source) | bytes) % 16 == 0 && number_of(counter) % 256 == 0;
  if (!aligned || !detail::in_heap(dest, detail::saturated_bytes(bytes, 1)) ||
      !detail::in_heap(counter, sizeof *counter) ||
      abi::overlap(number_of(dest), bytes, number_of(counter), sizeof *counter))
    return NVSHMEMX_ERROR_INVALID_VALUE;
  put_and_signal(group, static_cast<char*>(dest), static_cast<const char*>(source), bytes,
                 Signal::add(counter, bytes), pe);
  return NVSHMEMX_SUCCESS;
}

/// The counter may wrap.
[[maybe_unused]] HEDDLE_DEVICE void await_count(const uint64_t* counter, uint64_t expected) {
  detail::check_wait(counter, 1, Compare::ge);
  uint64_t seen = 0;
  detail::wait_until(
      [&] {
        seen = instr::load_relaxed(counter);
        return static_cast<int64_t>(seen - expected) >= 0;
      },
      [&] { return detail::site_of(counter, seen, Compare::ge, expected); });
  instr::fence_acquire();  // pairs with the release before each sender's add
}

}  // namespace
}  // namespace heddle::nvshmem
