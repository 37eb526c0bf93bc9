// State that one call leaves for the block's later ones, where NVSHMEM's signatures have no place for it.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/core/registration.cuh>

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
  /// PEs that share a GPU share its shared memory too, and count their launches alike.
  HEDDLE_DEVICE static uint64_t own_mark() {
    const uint64_t launch = (instr::launch_id() + 1) * abi::kMaxPes + detail::state().my_pe;
    return launch * 0x9e3779b97f4a7c15ULL + instr::block_in_grid();
  }

  uint64_t mark_;
  T value_;
};

}  // namespace heddle::nvshmem
