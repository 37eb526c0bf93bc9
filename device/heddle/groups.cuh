// Thread groups. A group is a value with `rank()`, `size()`, `sync()` and a `scope`; every thread of it
// makes a call, with equal arguments.
#pragma once

#include <heddle/abi/call.hpp>
#include <heddle/instructions/thread.cuh>
#include <heddle/instructions/traits.cuh>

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

/// A group whose rank and size were worked out once. The compiler would rather read the thread's index again
/// at each use, which takes as long as a dozen other instructions.
template <class Group>
class Seated {
 public:
  static constexpr abi::Scope scope = Group::scope;
  HEDDLE_DEVICE explicit Seated(Group group)
      : rank_(kAlone ? 0 : instr::opaque(group.rank())), size_(kAlone ? 1 : instr::opaque(group.size())) {}
  HEDDLE_DEVICE uint32_t rank() const { return rank_; }
  HEDDLE_DEVICE uint32_t size() const { return size_; }
  HEDDLE_DEVICE static void sync() { Group::sync(); }

 private:
  static constexpr bool kAlone = scope == abi::Scope::thread;
  uint32_t rank_;
  uint32_t size_;
};

}  // namespace detail

template <class G, class = void>
inline constexpr bool is_group = false;
template <class G>
inline constexpr bool is_group<G, meta::void_t<decltype(G::scope), decltype(&G::rank), decltype(&G::size)>> =
    true;

#define HEDDLE_REQUIRE_GROUP(G)        \
  static_assert(::heddle::is_group<G>, \
                "pass a thread group first: heddle::Thread{}, Warp{}, Block{} or Grid{}")

}  // namespace heddle
