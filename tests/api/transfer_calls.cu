#include <heddle/nvshmem.h>

#include "tests/api/calls.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {
namespace {

// clang-format off
#define PLAIN(name, ...) nvshmem_##name(__VA_ARGS__)
#define WARP(name, ...) nvshmemx_##name##_warp(__VA_ARGS__)
#define BLOCK(name, ...) nvshmemx_##name##_block(__VA_ARGS__)
#define STREAM(name, ...) nvshmemx_##name##_on_stream(__VA_ARGS__, stream.get())

#define CALL_AT_WIDTH(AT, T, put_name, get_name, iput_name, iget_name) {                                    \
  T* dst = static_cast<T*>(m.dst);                                                                          \
  const T* src = static_cast<const T*>(m.src);                                                              \
  switch (m.verb) {                                                                                         \
    case Verb::put: AT(put_name, dst, src, m.count, m.pe); break;                                           \
    case Verb::put_nbi: AT(put_name##_nbi, dst, src, m.count, m.pe); break;                                 \
    case Verb::get: AT(get_name, dst, src, m.count, m.pe); break;                                           \
    case Verb::get_nbi: AT(get_name##_nbi, dst, src, m.count, m.pe); break;                                 \
    case Verb::iput: AT(iput_name, dst, src, m.dst_stride, m.src_stride, m.count, m.pe); break;             \
    case Verb::iget: AT(iget_name, dst, src, m.dst_stride, m.src_stride, m.count, m.pe); break;             \
    case Verb::put_signal:                                                                                  \
      AT(put_name##_signal, dst, src, m.count, m.signal, m.signal_value, m.signal_op, m.pe); break;         \
    case Verb::put_signal_nbi:                                                                              \
      AT(put_name##_signal_nbi, dst, src, m.count, m.signal, m.signal_value, m.signal_op, m.pe); break;     \
  } }
#define CALL(AT)                                                                                            \
  if (m.width == 1) CALL_AT_WIDTH(AT, void, putmem, getmem, iput8, iget8)                                   \
  if (m.width == 4) CALL_AT_WIDTH(AT, float, float_put, float_get, float_iput, float_iget)                  \
  if (m.width == 16) CALL_AT_WIDTH(AT, void, put128, get128, iput128, iget128)
// clang-format on

__host__ __device__ void call_plainly(const Move& m) {
  CALL(PLAIN)
  nvshmem_quiet();
}

__global__ void __launch_bounds__(128) call_in_kernel(Scope scope, Move m) {
  if (scope == Scope::thread) return call_plainly(m);
  if (scope == Scope::warp) {
    CALL(WARP)
  } else {
    CALL(BLOCK)
  }
  if (threadIdx.x == 0) nvshmem_quiet();
}

constexpr uint32_t kMostWords = 1024;

__global__ void ping_pong(Scope scope, uint32_t* inbox, uint64_t* signal, uint32_t count, uint32_t rounds,
                          uint32_t* wrong) {
  __shared__ __align__(16) uint32_t outbox[kMostWords];
  const int me = nvshmem_my_pe();
  const int partner = me ^ 1;
  if (partner >= nvshmem_n_pes()) return;
  const uint32_t rank = instr::thread_in_block();
  const uint32_t size = instr::threads_in_block();
  const auto receive = [&](uint32_t round) {
    if (nvshmem_signal_wait_until(signal, NVSHMEM_CMP_GE, round) != round) atomicAdd(wrong, 1U);
    for (uint32_t i = rank; i < count; i += size) {
      if (inbox[i] != static_cast<uint32_t>(noise(partner, i, round))) atomicAdd(wrong, 1U);
    }
  };
  for (uint32_t round = 1; round <= rounds; ++round) {
    if (me > partner) receive(round);
    // From the far end, so that a thread sends words that another wrote.
    for (uint32_t i = size - 1 - rank; i < count; i += size)
      outbox[i] = static_cast<uint32_t>(noise(me, i, round));
    const int op = round % 2 == 0 ? NVSHMEM_SIGNAL_SET : NVSHMEM_SIGNAL_ADD;
    const uint64_t value = round % 2 == 0 ? round : 1;
    if (scope == Scope::thread) PLAIN(uint32_put_signal, inbox, outbox, count, signal, value, op, partner);
    if (scope == Scope::warp) WARP(uint32_put_signal, inbox, outbox, count, signal, value, op, partner);
    if (scope == Scope::block) BLOCK(uint32_put_signal, inbox, outbox, count, signal, value, op, partner);
    if (me < partner) receive(round);
  }
}

/// A short warp, and a block of three dimensions whose last warp is short.
Shape shape_of(Scope scope) {
  return {.threads = scope == Scope::thread ? dim3(1) : (scope == Scope::warp ? dim3(29) : dim3(5, 7, 2))};
}

}  // namespace

void issue(Scope scope, const Move& m) {
  if (scope == Scope::host) return call_plainly(m);
  if (scope != Scope::stream)
    return run(m.threads != 0 ? Shape{.threads = m.threads} : shape_of(scope), call_in_kernel, scope, m);
  const Stream stream;
  CALL(STREAM)
  nvshmemx_quiet_on_stream(stream.get());
  stream.wait();
}

uint32_t wrong_in_ping_pong(Scope scope, uint32_t* inbox, uint64_t* signal, uint32_t count, uint32_t rounds) {
  const Buffer<uint32_t> wrong(Memory::local, 1);
  wrong.write({0});
  run(shape_of(scope), ping_pong, scope, inbox, signal, count, rounds, wrong.data());
  return wrong.read()[0];
}

}  // namespace heddle::test
