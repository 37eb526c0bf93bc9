// The kernel that runs a list of steps. It never synchronises its threads: the collectives have to.
#pragma once

#include <heddle/groups.cuh>
#include <type_traits>

#include "tests/collectives/driver/step.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {

/// Copies `from` to `to`, or fills `to` with `filler` if `from` is null. A byte of `owned`, which is one of
/// the two, always falls to the same thread, so steps need no synchronisation between them. The last thread
/// takes the start.
__device__ __noinline__ inline void copy_share(int rank, int threads, const char* owned, char* to,
                                               const char* from, size_t bytes, unsigned char filler = 0) {
  const auto start = reinterpret_cast<uintptr_t>(owned);
  const uintptr_t first = start / 16;
  const auto mine = static_cast<uintptr_t>(threads - 1 - rank);
  for (uintptr_t cell = first + (mine + threads - first % threads) % threads; cell * 16 < start + bytes;
       cell += threads) {
    const size_t begin = cell == first ? 0 : cell * 16 - start;
    const size_t end = cell * 16 + 16 - start < bytes ? cell * 16 + 16 - start : bytes;
    if (end - begin == 16) {
      const unsigned word = 0x01010101U * filler;
      *reinterpret_cast<uint4*>(to + begin) =
          from == nullptr ? uint4{word, word, word, word} : *reinterpret_cast<const uint4*>(from + begin);
    } else {
      for (size_t i = begin; i < end; ++i) to[i] = from == nullptr ? static_cast<char>(filler) : from[i];
    }
  }
}

__device__ inline void prepare_step(int rank, int threads, const Step& step) {
  const bool holds_first_byte = (reinterpret_cast<uintptr_t>(step.src) / 16 + rank + 1) % threads == 0;
  if (holds_first_byte && step.delay_us != 0) delay(step.delay_us);
  if (step.poisons) copy_share(rank, threads, step.dst, step.dst, nullptr, step.dst_bytes, kPoison);
  copy_share(rank, threads, step.src, step.src, step.input, step.src_bytes);
}

__device__ inline void finish_step(int rank, int threads, const Step& step) {
  if (step.overwrite) copy_share(rank, threads, step.src, step.src, nullptr, step.src_bytes, kOverwritten);
  copy_share(rank, threads, step.dst, step.seen, step.dst, step.dst_bytes);
}

/// `Calls::make(group, step)` makes the call and returns its status.
template <class Calls, class Group>
__device__ void take_step(Group group, int rank, int threads, const Step& step) {
  prepare_step(rank, threads, step);
  int status = 0;
  for (uint32_t i = 0; i < step.calls; ++i) status |= Calls::make(group, step);
  finish_step(rank, threads, step);
  if (status != 0) *step.status = status;
}

/// At thread and warp scope the last thread or warp of a block calls, and the others leave at once.
template <class Group, class Calls>
__global__ void __launch_bounds__(1024) perform(const Step* steps, int count) {
  const int block = static_cast<int>(blockIdx.x);
  const int size = static_cast<int>(blockDim.x * blockDim.y * blockDim.z);
  const int thread = static_cast<int>(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
  int first = 0;
  if constexpr (std::is_same_v<Group, Thread>) first = size - 1;
  if constexpr (std::is_same_v<Group, Warp>) first = (size - 1) / 32 * 32;
  if (thread < first) return;

  for (int i = 0; i < count; ++i) {
    const Step& step = steps[i];
    if (block < step.first_block || block >= step.first_block + step.blocks) continue;
    if constexpr (std::is_same_v<Group, Grid>) {
      const Grid grid = step.whole_grid ? Grid{} : Grid(step.first_block, step.blocks);
      take_step<Calls>(grid, (block - step.first_block) * size + thread, step.blocks * size, step);
    } else {
      take_step<Calls>(Group{}, thread - first, size - first, step);
    }
  }
}

}  // namespace heddle::test
