// NVSHMEM's regions in kernels. Only a kernel that uses them pays their 32 bytes of static shared memory.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/nvshmem/hints.hpp>

namespace heddle::nvshmem {

/// Shared memory starts as whatever an earlier block left, so the record counts only under this block's mark.
struct MarkedRegion {
  uint64_t mark;
  Region region;

  HEDDLE_DEVICE static MarkedRegion& of_block() {
    __shared__ MarkedRegion record;
    return record;
  }
  HEDDLE_DEVICE static uint64_t own_mark() {
    return (instr::launch_id() + 1) * 0x9e3779b97f4a7c15ULL + instr::block_in_grid();
  }
  HEDDLE_DEVICE static Region read() { return of_block().mark == own_mark() ? of_block().region : Region{}; }
  /// By the whole block, which has synced since it read the record.
  HEDDLE_DEVICE static void write(Region region) {
    if (Block::rank() == 0) of_block() = {own_mark(), region};
    Block::sync();
  }
};

HEDDLE_DEVICE int start_region(nvshmemx_region_handle_t* handle, const nvshmemx_region_attrs_t* attrs) {
  const Region region = MarkedRegion::read();
  const uint32_t hints = attrs == nullptr ? 0 : attrs->hints;
  const bool refused =
      !instr::sync_block_and(handle != nullptr && are_region_hints(hints) && region.open == 0);
  if (refused) return NVSHMEMX_ERROR_INVALID_VALUE;
  *handle = region.started(hints).open;
  MarkedRegion::write(region.started(hints));
  return NVSHMEMX_SUCCESS;
}

HEDDLE_DEVICE int stop_region(nvshmemx_region_handle_t handle) {
  const Region region = MarkedRegion::read();
  if (!instr::sync_block_and(region.is(handle))) return NVSHMEMX_ERROR_INVALID_VALUE;
  MarkedRegion::write(region.stopped());
  return NVSHMEMX_SUCCESS;
}

HEDDLE_DEVICE int ask_region(uint32_t hints, int* active) {
  if (active == nullptr || !are_region_hints(hints)) return NVSHMEMX_ERROR_INVALID_VALUE;
  *active = MarkedRegion::read().has(hints) ? 1 : 0;
  return NVSHMEMX_SUCCESS;
}

}  // namespace heddle::nvshmem
