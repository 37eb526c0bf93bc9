// NVSHMEM's queries in kernels, where they say more than a call of the C++ API.
#pragma once

#include <heddle/nvshmem/constants.h>

#include <heddle/primitives/sides.cuh>
#include <heddle/rma/job.cuh>

namespace heddle::nvshmem {

HEDDLE_DEVICE int team_rank(Team team) {
  detail::require_initialized();
  return team.valid() ? team.rank() : -1;
}

HEDDLE_DEVICE int team_size(Team team) {
  detail::require_initialized();
  return team.valid() ? team.size() : -1;
}

/// A probe, so never an error.
HEDDLE_DEVICE void* multicast_pointer(Team team, const void* symmetric) {
  if (team_size(team) < 0 || !detail::in_heap(symmetric, 1)) return nullptr;
  const abi::TeamState& entry = team.entry();
  const uint64_t offset = detail::offset_of(symmetric);
  return entry.multicast != nullptr && offset < entry.multicast_end ? entry.multicast + offset : nullptr;
}

HEDDLE_DEVICE void version(int* major, int* minor) {
  *major = NVSHMEM_MAJOR_VERSION;
  *minor = NVSHMEM_MINOR_VERSION;
}

HEDDLE_DEVICE void vendor_version(int* major, int* minor, int* patch) {
  *major = NVSHMEM_VENDOR_MAJOR_VERSION;
  *minor = NVSHMEM_VENDOR_MINOR_VERSION;
  *patch = NVSHMEM_VENDOR_PATCH_VERSION;
}

HEDDLE_DEVICE void vendor_name(char* name) {
  memcpy(name, NVSHMEM_VENDOR_STRING, sizeof NVSHMEM_VENDOR_STRING);
}

}  // namespace heddle::nvshmem
