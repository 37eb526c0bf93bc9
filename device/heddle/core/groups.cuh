// Thread groups. A group is a value with `rank()`, `size()`, `sync()` and a `scope`; every thread of it
// makes a call, with equal arguments.
#pragma once

#include <heddle/abi/call.hpp>
#include <heddle/abi/traits.hpp>
#include <heddle/instructions/thread.cuh>

namespace heddle {

inline constexpr uint32_t kWarpSize = 32;

/// The calling thread alone.
struct Thread {
  static constexpr abi::Scope scope = abi::Scope::thread;
  HEDDLE_DEVICE static uint32_t rank() { return 0; }
  HEDDLE_DEVICE static uint32_t size() { return 1; }
  HEDDLE_DEVICE static void sync() { instr::sync_thread(); }
};

namespace detail {

/// The run of up to `kWidth` consecutive threads that holds the caller. A block's last run may be short.
template <uint32_t kWidth>
struct ThreadRun {
  HEDDLE_DEVICE static uint32_t rank() { return instr::thread_in_block() % kWidth; }
  HEDDLE_DEVICE static uint32_t size() {
    const uint32_t from_first = instr::threads_in_block() - instr::thread_in_block() / kWidth * kWidth;
    return from_first < kWidth ? from_first : kWidth;
  }
};

}  // namespace detail

/// The caller's warp, which is short at the end of a block that is no multiple of 32 threads.
struct Warp : detail::ThreadRun<kWarpSize> {
  static constexpr abi::Scope scope = abi::Scope::warp;
  /// Lanes that a short warp lacks count as exited. A computed mask would cost a match and a reduction.
  HEDDLE_DEVICE static void sync() { instr::sync_warp(0xffffffffU); }
};

/// Four consecutive warps. The k-th warpgroup of a block meets on named barrier 15 - k.
struct Warpgroup : detail::ThreadRun<4 * kWarpSize> {
  static constexpr abi::Scope scope = abi::Scope::warpgroup;
  HEDDLE_DEVICE static void sync() {
    const uint32_t whole_warps = (size() + kWarpSize - 1) / kWarpSize * kWarpSize;
    instr::sync_named(15 - instr::thread_in_block() / (4 * kWarpSize), whole_warps);
  }
};

/// The caller's block, numbered along x, then y, then z.
struct Block {
  static constexpr abi::Scope scope = abi::Scope::block;
  HEDDLE_DEVICE static uint32_t rank() { return instr::thread_in_block(); }
  HEDDLE_DEVICE static uint32_t size() { return instr::threads_in_block(); }
  HEDDLE_DEVICE static void sync() { instr::sync_block(); }
};

/// A run of blocks, by default the whole grid, for collectives and reduce-copy. The blocks of a collective
/// must be resident together. They meet in the team's memory, so this group has no `sync()` of its own.
class Grid {
 public:
  static constexpr abi::Scope scope = abi::Scope::grid;

  HEDDLE_DEVICE Grid() : Grid(0, instr::blocks_in_grid()) {}
  HEDDLE_DEVICE Grid(uint32_t first_block, uint32_t blocks)
      : Grid(Position{instr::block_in_grid() - first_block, blocks}) {}
  /// Any subset of blocks: each states its own index among them.
  HEDDLE_DEVICE static Grid member(uint32_t index, uint32_t blocks) { return Grid(Position{index, blocks}); }

  HEDDLE_DEVICE uint32_t block() const { return position_.block; }
  HEDDLE_DEVICE uint32_t blocks() const { return position_.blocks; }
  HEDDLE_DEVICE uint32_t rank() const { return block() * Block::size() + Block::rank(); }
  HEDDLE_DEVICE uint32_t size() const { return blocks() * Block::size(); }

 private:
  struct Position {
    uint32_t block;
    uint32_t blocks;
  };
  HEDDLE_DEVICE explicit Grid(Position position) : position_(position) {}
  Position position_;
};

namespace detail {

/// A block of a kernel that is one stream collective. The stream orders it against all other work.
struct StreamBlock : Block {
  static constexpr abi::Scope scope = abi::Scope::stream;
};

/// The indices below a count that fall to one thread of a group.
class Turns {
 public:
  struct End {};
  HEDDLE_DEVICE Turns(uint32_t first, uint32_t step, uint32_t count)
      : at_(first), step_(step), count_(count) {}
  HEDDLE_DEVICE Turns begin() const { return *this; }
  HEDDLE_DEVICE static End end() { return {}; }
  HEDDLE_DEVICE bool operator!=(End /*end*/) const { return at_ < count_; }
  HEDDLE_DEVICE void operator++() { at_ += step_; }
  HEDDLE_DEVICE uint32_t operator*() const { return at_; }

 private:
  uint32_t at_;
  uint32_t step_;
  uint32_t count_;
};

}  // namespace detail

/// The calling thread's share of the indices below `count`, for a range-based loop: its rank, and from there
/// in steps of the group's size.
template <class Group>
HEDDLE_DEVICE detail::Turns share_of(Group group, uint32_t count) {
  return {group.rank(), group.size(), count};
}

template <class G, class = void>
inline constexpr bool is_group = false;
template <class G>
inline constexpr bool is_group<G, meta::void_t<decltype(G::scope), decltype(&G::rank), decltype(&G::size)>> =
    true;

#define HEDDLE_REQUIRE_GROUP(G)        \
  static_assert(::heddle::is_group<G>, \
                "pass a thread group first: heddle::Thread{}, Warp{}, Block{} or Grid{}")

}  // namespace heddle
