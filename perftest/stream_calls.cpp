#include "perftest/stream_calls.hpp"

#include <nvshmem_host.h>

#include <stdexcept>

namespace heddle::perftest {
namespace {

constexpr nvshmem_team_t kWorld = NVSHMEM_TEAM_WORLD;

int enqueue_reduction(const Work& work, void* dst, const void* src, cudaStream_t stream) {
#define HEDDLE_CASE(Type_, spelling, T, Op, verb)                                              \
  if (work.type == abi::Type::Type_ && work.op == abi::Operator::Op) {                         \
    const auto call = work.operation == Operation::reduce                                      \
                          ? nvshmemx_##spelling##verb##_reduce_on_stream                       \
                          : nvshmemx_##spelling##verb##_reducescatter_on_stream;               \
    return call(kWorld, static_cast<T*>(dst), static_cast<const T*>(src), work.count, stream); \
  }
  // clang-format off
#define HEDDLE_ARITHMETIC(...)                                              \
  HEDDLE_CASE(__VA_ARGS__, sum, _sum) HEDDLE_CASE(__VA_ARGS__, prod, _prod) \
  HEDDLE_CASE(__VA_ARGS__, min, _min) HEDDLE_CASE(__VA_ARGS__, max, _max)
#define HEDDLE_INTEGER(...)                                              \
  HEDDLE_ARITHMETIC(__VA_ARGS__) HEDDLE_CASE(__VA_ARGS__, bit_and, _and) \
  HEDDLE_CASE(__VA_ARGS__, bit_or, _or) HEDDLE_CASE(__VA_ARGS__, bit_xor, _xor)
  // clang-format on
  HEDDLE_INTEGER(i8, int8, int8_t)
  HEDDLE_INTEGER(u8, uint8, uint8_t)
  HEDDLE_INTEGER(i16, int16, int16_t)
  HEDDLE_INTEGER(u16, uint16, uint16_t)
  HEDDLE_INTEGER(i32, int32, int32_t)
  HEDDLE_INTEGER(u32, uint32, uint32_t)
  HEDDLE_INTEGER(i64, int64, int64_t)
  HEDDLE_INTEGER(u64, uint64, uint64_t)
  HEDDLE_ARITHMETIC(f16, half, __half)
  HEDDLE_ARITHMETIC(bf16, bfloat16, __nv_bfloat16)
  HEDDLE_ARITHMETIC(f32, float, float)
  HEDDLE_ARITHMETIC(f64, double, double)
#undef HEDDLE_INTEGER
#undef HEDDLE_ARITHMETIC
#undef HEDDLE_CASE
  return NVSHMEMX_ERROR_NOT_SUPPORTED;
}

int enqueue_collective(const Work& work, void* dst, const void* src, size_t bytes, int root,
                       cudaStream_t stream) {
  switch (work.operation) {
    case Operation::sync:
      return nvshmemx_team_sync_on_stream(kWorld, stream);
    case Operation::barrier:
      return nvshmemx_barrier_on_stream(kWorld, stream);
    case Operation::alltoall:
      return nvshmemx_alltoallmem_on_stream(kWorld, dst, src, bytes, stream);
    case Operation::broadcast:
      return nvshmemx_broadcastmem_on_stream(kWorld, dst, src, bytes, root, stream);
    case Operation::fcollect:
      return nvshmemx_fcollectmem_on_stream(kWorld, dst, src, bytes, stream);
    default:
      return enqueue_reduction(work, dst, src, stream);
  }
}

}  // namespace

void enqueue_call(const Work& work, int index, cudaStream_t stream) {
  const int slot = index % work.slots;
  char* dst = work.dst + static_cast<size_t>(slot) * work.slot_bytes;
  const char* src = work.src + static_cast<size_t>(slot) * work.slot_bytes;
  const size_t bytes = work.count * static_cast<size_t>(work.width);
  if (is_collective(work.operation)) {
    if (enqueue_collective(work, dst, src, bytes, (work.first_root + slot) % work.pes, stream) != 0) {
      throw std::runtime_error("a collective could not be put on the stream");
    }
  } else if (work.operation == Operation::get) {
    nvshmemx_getmem_on_stream(dst, src, bytes, work.next_pe(), stream);
  } else if (work.operation == Operation::put_signal) {
    const uint64_t turn = static_cast<uint64_t>(index) + 1;
    const bool serves = work.pe % 2 == 0;
    if (!serves) nvshmemx_signal_wait_until_on_stream(work.signal, NVSHMEM_CMP_GE, turn, stream);
    nvshmemx_putmem_signal_on_stream(dst, src, bytes, work.signal, turn, NVSHMEM_SIGNAL_SET, work.partner(),
                                     stream);
    if (serves) nvshmemx_signal_wait_until_on_stream(work.signal, NVSHMEM_CMP_GE, turn, stream);
  } else {
    nvshmemx_putmem_nbi_on_stream(dst, src, bytes, work.next_pe(), stream);
    if (work.operation == Operation::put || index + 1 == work.calls) nvshmemx_quiet_on_stream(stream);
  }
}

}  // namespace heddle::perftest
