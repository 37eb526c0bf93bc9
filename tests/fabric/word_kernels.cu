#include <nvshmemx.h>

#include "tests/fabric/word_kernels.hpp"

namespace heddle::test {
namespace {

// clang-format off
#define MOVE(name, T)                                                                    \
  if (s.bytes == sizeof(T) && s.call == WordCall::move) {                                \
    if (s.fetches) s.fetched = nvshmem_##name##_g(static_cast<T*>(word), pe);            \
    else nvshmem_##name##_p(static_cast<T*>(word), static_cast<T>(s.value), pe);         \
  }
#define UPDATE(name, which, plain, fetching)                                             \
  if (s.call == WordCall::which) {                                                       \
    if (s.fetches) s.fetched = nvshmem_##name##_atomic_##fetching(typed, value, pe);     \
    else nvshmem_##name##_atomic_##plain(typed, value, pe);                              \
  }
#define ATOMICS(name, T, F)                                                              \
  if (s.bytes == sizeof(T)) {                                                            \
    auto* const typed = static_cast<T*>(word);                                           \
    const auto value = static_cast<T>(s.value);                                          \
    UPDATE(name, set, set, swap) UPDATE(name, add, add, fetch_add)                       \
    UPDATE(name, bit_and, and, fetch_and) UPDATE(name, bit_or, or, fetch_or)             \
    UPDATE(name, bit_xor, xor, fetch_xor)                                                \
    if (s.call == WordCall::fetch) s.fetched = nvshmem_##name##_atomic_fetch(typed, pe); \
    if (s.call == WordCall::compare_swap)                                                \
      s.fetched = nvshmem_##name##_atomic_compare_swap(typed, static_cast<T>(s.expected), value, pe); \
    if (s.call == WordCall::float_add) {                                                 \
      const auto addend = instr::bit_cast<F>(value);                                     \
      if (s.fetches) s.fetched = instr::bit_cast<T>(nvshmemx_##F##_atomic_fetch_add(static_cast<F*>(word), addend, pe)); \
      else nvshmemx_##F##_atomic_add(static_cast<F*>(word), addend, pe);                 \
    }                                                                                    \
  }

__device__ void take_step(WordStep& s, void* word, int pe) {
  MOVE(uint8, uint8_t) MOVE(uint16, uint16_t) MOVE(uint32, uint32_t) MOVE(uint64, uint64_t)
  ATOMICS(uint32, uint32_t, float) ATOMICS(uint64, uint64_t, double)
  if (s.call == WordCall::half_add) nvshmemx_half_atomic_add(static_cast<__half*>(word), __half{}, pe);
}
// clang-format on

__global__ void __launch_bounds__(kLendingThreads) take_steps(WordSteps all) {
  extern __shared__ __align__(16) unsigned char shared[];
  nvshmemx_give_smem(shared, kMostLentBytes);
  for (uint32_t i = threadIdx.x; i < all.count; i += kLendingThreads) {
    take_step(all.steps[i], all.symmetric + all.steps[i].offset, all.pe);
    nvshmem_quiet();
  }
  nvshmemx_release_smem();
}

}  // namespace

void (*word_kernel())(WordSteps) { return take_steps; }

}  // namespace heddle::test
