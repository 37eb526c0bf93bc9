#include "perftest/point_to_point.hpp"

#include <heddle/nvshmem.h>

#include <heddle/instructions/memory.cuh>

#include "perftest/kernels/timed.cuh"

namespace heddle::perftest {
namespace {

#define HEDDLE_SCOPED(name, ...)                                                           \
  do {                                                                                     \
    if constexpr (Group::scope == abi::Scope::thread) nvshmem_##name(__VA_ARGS__);         \
    if constexpr (Group::scope == abi::Scope::warp) nvshmemx_##name##_warp(__VA_ARGS__);   \
    if constexpr (Group::scope == abi::Scope::block) nvshmemx_##name##_block(__VA_ARGS__); \
  } while (false)

template <class Group>
HEDDLE_DEVICE void complete(Group group) {
  group.sync();
  if (group.rank() == 0) nvshmem_quiet();
  group.sync();
}

template <class Group>
HEDDLE_DEVICE void round_trip(const Work& work, char* dst, const char* src, size_t bytes, uint64_t turn) {
  const bool serves = work.pe % 2 == 0;
  if (!serves) nvshmem_signal_wait_until(work.signal, NVSHMEM_CMP_GE, turn);
  HEDDLE_SCOPED(putmem_signal, dst, src, bytes, work.signal, turn, NVSHMEM_SIGNAL_SET, work.partner());
  if (serves) nvshmem_signal_wait_until(work.signal, NVSHMEM_CMP_GE, turn);
}

template <Operation kOperation, class Group>
__global__ void __launch_bounds__(1024) repeat_one_sided(const Work work) {
  const Group group{};
  const int next = work.next_pe();
  const size_t bytes = work.count * static_cast<size_t>(work.width);
  timed(group, work, [&](char* dst, const char* src, int /*root*/, int index) {
    if constexpr (kOperation == Operation::get) {
      HEDDLE_SCOPED(getmem, dst, src, bytes, next);
    } else if constexpr (kOperation == Operation::put_signal) {
      round_trip<Group>(work, dst, src, bytes, static_cast<uint64_t>(index) + 1);
    } else if constexpr (kOperation == Operation::put) {
      HEDDLE_SCOPED(putmem_nbi, dst, src, bytes, next);
      if (work.operation == Operation::put || index + 1 == work.calls) complete(group);
    } else {
      auto* to = reinterpret_cast<uint64_t*>(dst);
      const auto* from = reinterpret_cast<const uint64_t*>(src);
      uint64_t fetched = 0;
      for (size_t i = group.rank(); i < work.count; i += group.size()) {
        if constexpr (kOperation == Operation::atomic) {
          fetched ^= nvshmem_uint64_atomic_fetch_add(to + i, from[i], next);
        } else {
          nvshmem_uint64_p(to + i, from[i], next);
        }
      }
      // Only a value that is used makes the thread wait for it.
      if (fetched == ~uint64_t{work.salt}) *work.signal = fetched;
      group.sync();
      if (index + 1 == work.calls) complete(group);
    }
  });
}

#undef HEDDLE_SCOPED

template <class Group>
cudaError_t launch_one_sided(const Launch& launch, const Work& work) {
  switch (work.operation) {
    case Operation::get:
      return launch_kernel(repeat_one_sided<Operation::get, Group>, launch, work);
    case Operation::put_signal:
      return launch_kernel(repeat_one_sided<Operation::put_signal, Group>, launch, work);
    case Operation::message_rate:
      return launch_kernel(repeat_one_sided<Operation::message_rate, Group>, launch, work);
    case Operation::atomic:
      return launch_kernel(repeat_one_sided<Operation::atomic, Group>, launch, work);
    default:
      return launch_kernel(repeat_one_sided<Operation::put, Group>, launch, work);
  }
}

__global__ void flag_round_trip(const Work work, uint64_t* peer_signal) {
  timed(Thread{}, work, [&](char* /*dst*/, const char* /*src*/, int /*root*/, int index) {
    const uint64_t turn = static_cast<uint64_t>(index) + 1;
    const bool serves = work.pe % 2 == 0;
    if (serves) instr::store_relaxed(peer_signal, turn);
    while (instr::load_relaxed(work.signal) < turn) instr::pause();
    if (!serves) instr::store_relaxed(peer_signal, turn);
  });
}

__global__ void __launch_bounds__(1024) bare_copy(const Work work, char* peer_dst) {
  using Word = instr::Word<16>;
  constexpr size_t kInFlight = 8;
  const Grid grid;
  const auto* src = reinterpret_cast<const Word*>(work.src);
  auto* dst = reinterpret_cast<Word*>(peer_dst);
  const size_t words = work.count * static_cast<size_t>(work.width) / sizeof(Word);
  const size_t step = grid.size();
  size_t i = grid.rank();
  for (; i + (kInFlight - 1) * step < words; i += kInFlight * step) {
    Word held[kInFlight];
    HEDDLE_UNROLL
    for (size_t k = 0; k < kInFlight; ++k) held[k] = instr::load(src + i + k * step);
    HEDDLE_UNROLL
    for (size_t k = 0; k < kInFlight; ++k) instr::store(dst + i + k * step, held[k]);
  }
  for (; i < words; i += step) instr::store(dst + i, instr::load(src + i));
}

}  // namespace

cudaError_t launch_point_to_point(Scope scope, const Launch& launch, const Work& work) {
  if (scope == Scope::thread) return launch_one_sided<Thread>(launch, work);
  return scope == Scope::warp ? launch_one_sided<Warp>(launch, work) : launch_one_sided<Block>(launch, work);
}

cudaError_t launch_flag_round_trip(const Launch& launch, const Work& work, uint64_t* peer_signal) {
  return launch_kernel(flag_round_trip, launch, work, peer_signal);
}

cudaError_t launch_bare_copy(const Launch& launch, const Work& work, char* peer_dst) {
  return launch_kernel(bare_copy, launch, work, peer_dst);
}

}  // namespace heddle::perftest
