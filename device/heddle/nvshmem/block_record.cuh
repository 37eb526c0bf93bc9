// State that one call leaves for the block's later ones, where NVSHMEM's signatures have no place for it.
#pragma once

#include <heddle/core/groups.cuh>

namespace heddle::nvshmem {

/// A block's one `T`, in static shared memory. That starts as whatever an earlier block left, so the value
/// counts only under this block's mark.
template <class T>
class BlockRecord {
 public:
  /// Null before `start` and after `end`.
  HEDDLE_DEVICE static T* find() { return storage().mark_ == own_mark() ? &storage().value_ : nullptr; }
  /// This and the next: by one thread, between two syncs of the block.
  HEDDLE_DEVICE static T& start() {
    storage().mark_ = own_mark();
    return storage().value_;
  }
  HEDDLE_DEVICE static void end() { storage().mark_ = ~own_mark(); }

 private:
  HEDDLE_DEVICE static BlockRecord& storage() {
    __shared__ BlockRecord record;
    return record;
  }
  HEDDLE_DEVICE static uint64_t own_mark() {
    return (instr::launch_id() + 1) * 0x9e3779b97f4a7c15ULL + instr::block_in_grid();
  }

  uint64_t mark_;
  T value_;
};

}  // namespace heddle::nvshmem
