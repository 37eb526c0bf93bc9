// NVSHMEM's calls on single words, from a block that has lent shared memory.
#pragma once

#include <cstdint>

#include "tests/fabric/lent_kernels.hpp"

namespace heddle::test {

/// From `set` on they take 4 or 8 bytes, and the last one 2.
enum class WordCall : uint8_t {
  move,  ///< `p`, or `g` if it fetches
  set,
  fetch,
  compare_swap,
  add,
  bit_and,
  bit_or,
  bit_xor,
  float_add,
  half_add
};

struct WordStep {
  WordCall call;
  bool fetches;
  uint32_t bytes;
  uint32_t offset;
  uint64_t value;
  uint64_t expected;
  uint64_t fetched = 0;
};

struct WordSteps {
  unsigned char* symmetric;
  WordStep* steps;
  uint32_t count;
  int pe;
};

/// Thread t takes step t, and every `kLendingThreads`-th after it.
void (*word_kernel())(WordSteps);

}  // namespace heddle::test
