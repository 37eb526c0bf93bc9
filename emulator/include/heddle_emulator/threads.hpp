// Thread coordinates, barriers, fences, shuffles and votes.
#pragma once

#include <vector_types.h>

#include <cstdint>

#pragma GCC visibility push(default)
extern __thread uint3 threadIdx;
extern __thread uint3 blockIdx;
extern __thread dim3 blockDim;
extern __thread dim3 gridDim;

namespace heddle::emulator {

/// Waits for the block's live threads. Returns how many of them passed true.
int block_barrier(bool predicate);
/// Waits for the live lanes of `mask`, and returns them. Unless null, `values[lane]` gets each one's `value`.
uint32_t warp_exchange(uint32_t mask, uint64_t value, uint64_t* values);
/// The lanes that reach the caller's place in the code together.
uint32_t converged_lanes();
void grid_barrier();
bool launched_cooperatively();
void thread_fence();
/// The caller may be in a spin loop: now and then, lets other threads run. Returns true.
bool may_spin();
void sleep_for(unsigned nanoseconds);

}  // namespace heddle::emulator
#pragma GCC visibility pop

inline constexpr int warpSize = 32;

namespace heddle::emulator {

inline unsigned linear_thread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
inline int lane() { return static_cast<int>(linear_thread() % warpSize); }

/// One value from each lane of a mask.
template <class T>
class LaneValues {
 public:
  LaneValues(uint32_t mask, const T& mine) {
    static_assert(sizeof(T) <= sizeof(uint64_t), "a lane exchanges at most 8 bytes");
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &mine, sizeof(T));
    lanes_ = warp_exchange(mask, bits, bits_);
  }
  [[nodiscard]] bool has(int lane) const { return (lanes_ >> lane & 1U) != 0; }
  [[nodiscard]] uint32_t lanes() const { return lanes_; }
  T operator[](int lane) const {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits_[lane], sizeof(T));
    return value;
  }
  [[nodiscard]] uint32_t lanes_equal_to(int lane) const {
    uint32_t equal = 0;
    for (int other = 0; other < warpSize; ++other) {
      if (has(other) && bits_[other] == bits_[lane]) equal |= 1U << other;
    }
    return equal;
  }
  template <class Op>
  [[nodiscard]] T fold(Op op) const {
    T total = (*this)[__builtin_ctz(lanes_)];
    for (uint32_t rest = lanes_ & (lanes_ - 1); rest != 0; rest &= rest - 1) {
      total = op(total, (*this)[__builtin_ctz(rest)]);
    }
    return total;
  }

 private:
  uint64_t bits_[warpSize];
  uint32_t lanes_;
};

template <class T>
T shuffle(uint32_t mask, T value, int source) {
  const LaneValues<T> values(mask, value);
  return values.has(source) ? values[source] : value;
}

}  // namespace heddle::emulator

inline void __syncthreads() { heddle::emulator::block_barrier(false); }
inline int __syncthreads_count(int predicate) { return heddle::emulator::block_barrier(predicate != 0); }
inline int __syncthreads_and(int predicate) {
  return heddle::emulator::block_barrier(predicate == 0) == 0 ? 1 : 0;
}
inline int __syncthreads_or(int predicate) {
  return heddle::emulator::block_barrier(predicate != 0) != 0 ? 1 : 0;
}
inline void __syncwarp(unsigned mask = ~0U) { heddle::emulator::warp_exchange(mask, 0, nullptr); }
// Inlined even at -O0, since the return address tells call sites apart.
[[gnu::always_inline]] inline unsigned __activemask() { return heddle::emulator::converged_lanes(); }

inline void __threadfence_block() { heddle::emulator::may_spin(); }
inline void __threadfence() { heddle::emulator::thread_fence(); }
inline void __threadfence_system() { heddle::emulator::thread_fence(); }
inline void __nanosleep(unsigned nanoseconds) { heddle::emulator::sleep_for(nanoseconds); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return heddle::emulator::shuffle(mask, value, (heddle::emulator::lane() & -width) | (source & (width - 1)));
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = heddle::emulator::lane();
  const int source = lane - static_cast<int>(delta % warpSize);
  return heddle::emulator::shuffle(mask, value, source >= (lane & -width) ? source : lane);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = heddle::emulator::lane();
  const int source = lane + static_cast<int>(delta % warpSize);
  return heddle::emulator::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize) {
  const int lane = heddle::emulator::lane();
  const int source = lane ^ (lane_mask & (warpSize - 1));
  return heddle::emulator::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  return heddle::emulator::LaneValues<T>(mask, value).lanes_equal_to(heddle::emulator::lane());
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* all_equal) {
  const heddle::emulator::LaneValues<T> values(mask, value);
  *all_equal = values.lanes_equal_to(heddle::emulator::lane()) == values.lanes();
  return *all_equal != 0 ? mask : 0;
}

#define HEDDLE_WARP_REDUCTION(name, expression)                                                    \
  template <class T>                                                                               \
  T __reduce_##name##_sync(unsigned mask, T value) {                                               \
    return heddle::emulator::LaneValues<T>(mask, value).fold([](T a, T b) { return expression; }); \
  }
HEDDLE_WARP_REDUCTION(add, static_cast<T>(static_cast<unsigned>(a) + static_cast<unsigned>(b)))
HEDDLE_WARP_REDUCTION(min, (b < a ? b : a))
HEDDLE_WARP_REDUCTION(max, (a < b ? b : a))
HEDDLE_WARP_REDUCTION(and, (a & b))
HEDDLE_WARP_REDUCTION(or, (a | b))
HEDDLE_WARP_REDUCTION(xor, (a ^ b))
#undef HEDDLE_WARP_REDUCTION

template <class Predicate>
unsigned __ballot_sync(unsigned mask, Predicate predicate) {
  return __reduce_or_sync(mask, predicate ? 1U << heddle::emulator::lane() : 0U);
}

template <class Predicate>
int __any_sync(unsigned mask, Predicate predicate) {
  return __ballot_sync(mask, predicate) != 0;
}

template <class Predicate>
int __all_sync(unsigned mask, Predicate predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}
