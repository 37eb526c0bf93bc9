// NVSHMEM's regions in kernels. Only a kernel that uses them pays their 32 bytes of static shared memory.
#pragma once

#include <heddle/nvshmem/block_record.cuh>
#include <heddle/nvshmem/hints.hpp>

namespace heddle::nvshmem {

HEDDLE_DEVICE Region read_region() {
  const Region* region = BlockRecord<Region>::find();
  return region != nullptr ? *region : Region{};
}

/// By the whole block, which has synced since it read the region.
HEDDLE_DEVICE void write_region(Region region) {
  if (Block::rank() == 0) BlockRecord<Region>::start() = region;
  Block::sync();
}

HEDDLE_DEVICE int start_region(nvshmemx_region_handle_t* handle, const nvshmemx_region_attrs_t* attrs) {
  const Region region = read_region();
  const uint32_t hints = attrs == nullptr ? 0 : attrs->hints;
  const bool refused =
      !instr::sync_block_and(handle != nullptr && are_region_hints(hints) && region.open == 0);
  if (refused) return NVSHMEMX_ERROR_INVALID_VALUE;
  *handle = region.started(hints).open;
  write_region(region.started(hints));
  return NVSHMEMX_SUCCESS;
}

HEDDLE_DEVICE int stop_region(nvshmemx_region_handle_t handle) {
  const Region region = read_region();
  if (!instr::sync_block_and(region.is(handle))) return NVSHMEMX_ERROR_INVALID_VALUE;
  write_region(region.stopped());
  return NVSHMEMX_SUCCESS;
}

HEDDLE_DEVICE int ask_region(uint32_t hints, int* active) {
  if (active == nullptr || !are_region_hints(hints)) return NVSHMEMX_ERROR_INVALID_VALUE;
  *active = read_region().has(hints) ? 1 : 0;
  return NVSHMEMX_SUCCESS;
}

}  // namespace heddle::nvshmem
