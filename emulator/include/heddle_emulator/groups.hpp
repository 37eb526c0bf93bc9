// Cooperative groups: the grid, the block, and groups within a warp.
#pragma once

#include <cassert>
#include <cstdint>

#include "threads.hpp"

namespace cooperative_groups {

/// The whole block, or some lanes of the caller's warp.
class thread_group {
 public:
  void sync() const { lanes_ == 0 ? __syncthreads() : __syncwarp(lanes_); }
  [[nodiscard]] unsigned num_threads() const {
    return lanes_ == 0 ? blockDim.x * blockDim.y * blockDim.z : __builtin_popcount(lanes_);
  }
  [[nodiscard]] unsigned size() const { return num_threads(); }
  [[nodiscard]] unsigned thread_rank() const {
    if (lanes_ == 0) return heddle::emulator::linear_thread();
    return __builtin_popcount(lanes_ & ((1U << heddle::emulator::lane()) - 1));
  }

 protected:
  explicit thread_group(uint32_t lanes) : lanes_(lanes) {}

  uint32_t lanes_;

  friend class coalesced_group;
};

class thread_block : public thread_group {
 public:
  static void sync() { __syncthreads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }

 private:
  thread_block() : thread_group(0) {}

  friend thread_block this_thread_block();
};

inline thread_block this_thread_block() { return {}; }

class grid_group {
 public:
  static bool is_valid() { return heddle::emulator::launched_cooperatively(); }
  static void sync() { heddle::emulator::grid_barrier(); }
  static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + 1ULL * gridDim.y * blockIdx.z);
  }
  static unsigned long long num_threads() { return num_blocks() * this_thread_block().size(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long thread_rank() {
    return block_rank() * this_thread_block().size() + this_thread_block().thread_rank();
  }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
};

inline grid_group this_grid() { return {}; }

/// Its shuffles and votes speak of ranks, not lanes.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(uint32_t lanes) : thread_group(lanes) {}

  /// The caller's tile, when `parent` is cut into tiles of `threads`.
  coalesced_group(const thread_group& parent, unsigned threads)
      : thread_group(0),
        tile_(parent.thread_rank() / threads),
        tiles_((parent.size() + threads - 1) / threads) {
    const coalesced_group warp(parent.lanes_ != 0 ? parent.lanes_ : ~0U);
    const unsigned first = warp.thread_rank() / threads * threads;
    for (unsigned rank = first; rank < first + threads && rank < warp.size(); ++rank)
      lanes_ |= 1U << warp.lane_of(rank);
  }

  [[nodiscard]] unsigned meta_group_rank() const { return tile_; }
  [[nodiscard]] unsigned meta_group_size() const { return tiles_; }

  /// Larger than 8 bytes, a value travels in pieces.
  template <class T>
  T shfl(T value, unsigned rank) const {
    uint64_t pieces[(sizeof(T) + 7) / 8] = {};
    __builtin_memcpy(pieces, &value, sizeof(T));
    for (uint64_t& piece : pieces) piece = heddle::emulator::shuffle(lanes_, piece, lane_of(rank % size()));
    __builtin_memcpy(static_cast<void*>(&value), pieces, sizeof(T));
    return value;
  }
  template <class T>
  T shfl_up(T value, unsigned delta) const {
    return shfl(value, thread_rank() >= delta ? thread_rank() - delta : thread_rank());
  }
  template <class T>
  T shfl_down(T value, unsigned delta) const {
    return shfl(value, thread_rank() + delta < size() ? thread_rank() + delta : thread_rank());
  }
  template <class T>
  T shfl_xor(T value, unsigned mask) const {
    return shfl(value, thread_rank() ^ mask);
  }

  [[nodiscard]] int any(int predicate) const { return __any_sync(lanes_, predicate); }
  [[nodiscard]] int all(int predicate) const { return __all_sync(lanes_, predicate); }
  [[nodiscard]] unsigned ballot(int predicate) const { return ranks_of(__ballot_sync(lanes_, predicate)); }
  template <class T>
  [[nodiscard]] unsigned match_any(T value) const {
    return ranks_of(__match_any_sync(lanes_, value));
  }

 private:
  [[nodiscard]] int lane_of(unsigned rank) const {
    uint32_t rest = lanes_;
    for (; rank > 0; --rank) rest &= rest - 1;
    return __builtin_ctz(rest);
  }

  [[nodiscard]] unsigned ranks_of(uint32_t lanes) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < size(); ++rank) ranks |= (lanes >> lane_of(rank) & 1U) << rank;
    return ranks;
  }

  unsigned tile_ = 0;
  unsigned tiles_ = 1;
};

[[gnu::always_inline]] inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <unsigned Size, class Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(Size != 0 && Size <= warpSize && (Size & (Size - 1)) == 0,
                "the emulator's tiles have 1, 2, 4, 8, 16 or 32 threads");

 public:
  explicit thread_block_tile(const thread_group& parent) : coalesced_group(parent, Size) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<Size, Other>& other) : coalesced_group(other) {}

  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
};

template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}

inline coalesced_group tiled_partition(const thread_group& parent, unsigned threads) {
  assert(threads != 0 && threads <= warpSize && (threads & (threads - 1)) == 0);
  return {parent, threads};
}

inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

template <class Group>
void sync(const Group& group) {
  group.sync();
}

template <class Group, class Function, class... Arguments>
void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

#define HEDDLE_GROUP_OPERATOR(name, expression)         \
  template <class T>                                    \
  struct name {                                         \
    T operator()(T a, T b) const { return expression; } \
  };
HEDDLE_GROUP_OPERATOR(plus, (a + b))
HEDDLE_GROUP_OPERATOR(less, (b < a ? b : a))
HEDDLE_GROUP_OPERATOR(greater, (a < b ? b : a))
HEDDLE_GROUP_OPERATOR(bit_and, (a & b))
HEDDLE_GROUP_OPERATOR(bit_or, (a | b))
HEDDLE_GROUP_OPERATOR(bit_xor, (a ^ b))
#undef HEDDLE_GROUP_OPERATOR

template <class T, class Op = plus<T>>
T inclusive_scan(const coalesced_group& group, T value, Op op = {}) {
  for (unsigned delta = 1; delta < group.size(); delta *= 2) {
    const T earlier = group.shfl_up(value, delta);
    if (group.thread_rank() >= delta) value = op(earlier, value);
  }
  return value;
}

template <class T, class Op = plus<T>>
T exclusive_scan(const coalesced_group& group, T value, Op op = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, op), 1);
  return group.thread_rank() == 0 ? T{} : earlier;
}

template <class T, class Op>
T reduce(const coalesced_group& group, T value, Op op) {
  return group.shfl(inclusive_scan(group, value, op), group.size() - 1);
}

}  // namespace cooperative_groups
