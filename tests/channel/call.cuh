// The kernel around a Call. Its threads never synchronise, so the collective has to.
#pragma once

#include <heddle/device.cuh>

#include "tests/channel/call.hpp"
#include "tests/support/launch.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {

/// The staging, and then the windows that are in shared memory.
__device__ inline char* shared_memory() {
  extern __shared__ uint4 dynamic_words[];
  return reinterpret_cast<char*>(dynamic_words);
}

template <class Group>
__device__ void copy_words(char* to, const char* from, uint32_t bytes) {
  for (const uint32_t i : share_of(Group{}, bytes / 4))
    reinterpret_cast<uint32_t*>(to)[i] = reinterpret_cast<const uint32_t*>(from)[i];
}

template <class Make, class Group, class T>
__global__ void call_kernel(Call c) {
  char* const spare = shared_memory() + kCallStagingBytes;
  char* const dst = c.dst_window.memory != nullptr ? c.dst_window.memory : spare;
  char* const src = c.src_window.memory != nullptr
                        ? c.src_window.memory
                        : spare + (c.dst_window.memory != nullptr ? 0 : c.dst_window.bytes);
  if (c.late && Group{}.rank() % 16 == 5) delay(300);
  copy_words<Group>(dst, c.dst_window.image, c.dst_window.bytes);
  copy_words<Group>(src, c.src_window.image, c.src_window.bytes);
  Make::make(c, Team(c.team, c.channel), c.null_dst ? nullptr : reinterpret_cast<T*>(dst + c.dst_offset),
             reinterpret_cast<const T*>(c.src_window.bytes == 0 ? dst + c.dst_offset : src + c.src_offset));
  for (const uint32_t i : share_of(Group{}, c.src_window.bytes / 4)) reinterpret_cast<uint32_t*>(src)[i] = i;
  copy_words<Group>(c.result, dst, c.dst_window.bytes);
}

template <class Make, class Group = Block, class T = uint32_t>
void run_call(const Call& c) {
  size_t shared_bytes = kCallStagingBytes;
  for (const Window& window : {c.dst_window, c.src_window})
    shared_bytes += window.memory == nullptr ? window.bytes : 0;
  run({.blocks = c.blocks, .threads = c.threads, .shared_bytes = shared_bytes}, call_kernel<Make, Group, T>,
      c);
}

}  // namespace heddle::test
