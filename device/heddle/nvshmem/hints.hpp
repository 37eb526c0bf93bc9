// NVSHMEM's hints, which the host and kernels answer alike.
#pragma once

#include <heddle/nvshmem/constants.h>

namespace heddle::nvshmem {

/// NVSHMEM's own amounts, since programs lay out their shared memory by them.
HEDDLE_ABI_FUNCTION int shared_bytes_for(int amount) {
  return amount == NVSHMEMX_SMEM_BARRIERS_ONLY ? 1152
                                               : (amount == NVSHMEMX_SMEM_MINIMUM ? 32 << 10 : 64 << 10);
}

HEDDLE_ABI_FUNCTION bool are_region_hints(uint32_t hints) { return hints <= NVSHMEMX_REGION_HINT_BATCH_RMA; }

/// The region of a block, or of the host.
struct Region {
  nvshmemx_region_handle_t open;  ///< 0: none
  nvshmemx_region_handle_t latest;
  uint32_t hints;

  HEDDLE_ANYWHERE Region started(uint32_t with_hints) const { return {latest + 1, latest + 1, with_hints}; }
  HEDDLE_ANYWHERE Region stopped() const { return {0, latest, 0}; }
  HEDDLE_ANYWHERE bool is(nvshmemx_region_handle_t handle) const { return open != 0 && open == handle; }
  HEDDLE_ANYWHERE bool has(uint32_t wanted) const { return open != 0 && (hints & wanted) == wanted; }
};

}  // namespace heddle::nvshmem
