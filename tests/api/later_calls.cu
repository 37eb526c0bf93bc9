#define NVSHMEMX_ENABLE_TRANSPORT_POLICY
#include <nvshmemx.h>

#include "tests/api/later_calls.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

unsigned threads_of(Scope scope) { return scope == Scope::thread ? 1 : (scope == Scope::warp ? 32 : 80); }

// clang-format off
#define QUEUED_CALLS(suffix) {                                                                             \
  nvshmemx_qp_int_put##suffix(dst, src, kQueuedWords, pe, handle);                                         \
  nvshmemx_qp_fence##suffix(NVSHMEMX_PE_ALL, &handle, 1);                                                  \
  nvshmemx_qp_int_put_signal_nbi##suffix(dst + kQueuedWords, src, kQueuedWords, signal, 3, NVSHMEM_SIGNAL_ADD, pe, handle); \
  nvshmemx_flush##suffix();                                                                                \
  nvshmemx_qp_int_get_nbi##suffix(dst + 2 * kQueuedWords, src, kQueuedWords, pe, handle);                  \
  nvshmemx_qp_quiet##suffix(pe, &handle, 1); }
// clang-format on

__global__ void queued(Scope scope, int* dst, const int* src, uint64_t* signal, int pe, int handle) {
  if (scope == Scope::thread) QUEUED_CALLS()
  if (scope == Scope::warp) QUEUED_CALLS(_warp)
  if (scope == Scope::block) QUEUED_CALLS(_block)
  if (threadIdx.x != 0) return;
  nvshmemx_qp_int_p(dst + 3 * kQueuedWords, nvshmemx_qp_int_g(src, pe, handle), pe, handle);
  nvshmemx_qp_signal_op(signal, 4, NVSHMEM_SIGNAL_ADD, pe, handle);
}

__global__ void flag_after_group(Scope scope, bool by_quiet, int* inbox, int* flags, uint32_t* late) {
  const int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
  for (int round = 1; round <= 8; ++round) {
    nvshmem_int_p(inbox + threadIdx.x, round, next);
    if (scope == Scope::warp) by_quiet ? nvshmemx_quiet_warp() : nvshmemx_fence_warp();
    if (scope == Scope::block) by_quiet ? nvshmemx_quiet_block() : nvshmemx_fence_block();
    if (threadIdx.x == blockDim.x - 1) nvshmem_int_p(flags, round, next);
    nvshmem_int_wait_until(flags, NVSHMEM_CMP_GE, round);
    if (inbox[threadIdx.x] != round) atomicAdd(late, 1U);
    nvshmemx_sync_all_block();
  }
}

__global__ void add_ones(__half* in_half, float* in_float, double* in_double, double* seen) {
  nvshmemx_half_atomic_add(in_half, __half(1.0F), 0);
  nvshmemx_float_atomic_add(in_float, 1.0F, 0);
  seen[threadIdx.x] = nvshmemx_double_atomic_fetch_add(in_double, 1.0, 0);
}

__host__ __device__ void half_script(__half* word, int pe, float* out) {
  nvshmem_half_atomic_set(word, __half(1.5F), pe);
  nvshmem_fence();
  out[0] = nvshmem_half_atomic_swap(word, __half(4.0F), pe);
  nvshmemx_half_atomic_add(word, __half(0.25F), pe);
  nvshmem_fence();
  out[1] = nvshmemx_half_atomic_fetch_add(word, __half(-8.0F), pe);
  out[2] = nvshmem_half_atomic_fetch(word, pe);
}
__global__ void half_kernel(__half* word, int pe, float* out) { half_script(word, pe, out); }

constexpr size_t kRegionSteps = 17;

// later_test.cpp holds what each step must give.
// clang-format off
#define REGION_STEPS(start, stop) {                                                                        \
  nvshmemx_region_handle_t first = 0, second = 0;                                                          \
  nvshmemx_region_attrs_t attrs = NVSHMEMX_REGION_ATTRS_INITIALIZER;                                       \
  const auto active = [](uint32_t hints) { int is = -1; return nvshmemx_region_is_active(hints, &is) == 0 ? is : -1; }; \
  *out++ = active(0); *out++ = stop(0); *out++ = start(nullptr, nullptr);                                  \
  attrs.hints = 2; *out++ = start(&first, &attrs);                                                         \
  *out++ = start(&first, nullptr); *out++ = active(0); *out++ = active(NVSHMEMX_REGION_HINT_BATCH_RMA);    \
  *out++ = start(&second, nullptr); *out++ = stop(first + 1); *out++ = stop(first); *out++ = active(0);    \
  attrs.hints = NVSHMEMX_REGION_HINT_BATCH_RMA; *out++ = start(&second, &attrs);                           \
  *out++ = active(NVSHMEMX_REGION_HINT_BATCH_RMA); *out++ = stop(first); *out++ = active(2);               \
  *out++ = nvshmemx_region_is_active(0, nullptr); *out++ = first != 0 && second != 0; open = second; }
// clang-format on

__global__ void region_kernel(int* out) {
  out += (blockIdx.x * blockDim.x + threadIdx.x) * kRegionSteps;
  [[maybe_unused]] nvshmemx_region_handle_t open = 0;
  REGION_STEPS(nvshmemx_region_start_block, nvshmemx_region_stop_block)
}

constexpr size_t kCountedCalls = 7;

__global__ void counted(int* inbox, int* seen, uint32_t count, uint64_t* counter, uint64_t start,
                        int* statuses) {
  extern __shared__ __align__(16) char lent[];
  nvshmemx_give_smem(lent, nvshmemx_ask_smem(NVSHMEMX_SMEM_MINIMUM));
  int* const outbox = reinterpret_cast<int*>(lent + nvshmemx_ask_smem(NVSHMEMX_SMEM_BARRIERS_ONLY));
  const int me = nvshmem_my_pe();
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) outbox[i] = static_cast<int>(me * count + i);
  __syncthreads();

  const size_t bytes = count * sizeof(int);
  int* const mine = inbox + me * count;
  const auto put = [&](void* dst, size_t size, uint64_t* signal, int pe) {
    *statuses++ = nvshmemx_putmem_signal_counted_nbi_block(dst, outbox, size, signal, pe);
  };
  put(mine, bytes, counter, nvshmem_n_pes());
  put(mine, bytes - 4, counter, 0);
  put(mine, bytes, counter + 1, 0);
  put(seen, bytes, counter, 0);
  put(counter, bytes, counter, 0);
  put(mine, 0, counter, 0);
  if (me != 0) delay(20000);  // so that PE 0 has to wait
  put(mine, bytes, counter, 0);
  nvshmemx_flush_block();
  nvshmemx_release_smem();
  if (me != 0) return;

  const uint64_t total = start + bytes * nvshmem_n_pes();
  nvshmemx_signal_counted_wait_until(counter, total);
  const bool exact = nvshmemx_signal_counted_load(counter) == total;
  for (uint32_t i = threadIdx.x; i < count * nvshmem_n_pes(); i += blockDim.x)
    seen[i] = exact ? inbox[i] : -1;
  __syncthreads();
  if (threadIdx.x == 0) nvshmemx_signal_counted_reset(counter);
}

template <class A, class P, nvshmemx::threadgroup kScope>
__global__ void transported(int* dst, const int* src, uint64_t* signal, int pe, Statuses* s) {
  s->capability =
      nvshmemx_rma_capability<A, P, kScope>(dst, src, 4, pe) |
      nvshmemx_rma_capability<A, P, kScope, nvshmemx::memory_space::dest::global>(src, dst, 4, pe);
  s->put = nvshmemx_put<int, A, P, kScope>(dst, src, kQueuedWords, pe);
  s->put_signal = nvshmemx_put_signal_nbi<int, A, P, kScope, nvshmemx::memory_space::source::global>(
      dst + kQueuedWords, src, kQueuedWords, signal, 3, NVSHMEM_SIGNAL_ADD, pe);
  s->get = nvshmemx_get_nbi<int, A, P, kScope>(dst + 2 * kQueuedWords, src, kQueuedWords, pe);
  s->signal = nvshmemx_signal_op<A, P, kScope>(signal, 4, NVSHMEM_SIGNAL_ADD, pe);
  s->order = nvshmemx_flush<A, P, kScope>() | nvshmemx_fence<A, P, kScope>() | nvshmemx_quiet<A, P, kScope>();
  s->bad_pe = nvshmemx_put<int, A, P, kScope>(dst, src, 1, -1);
  s->bad_address = nvshmemx_get<int, A, P, kScope>(dst, nullptr, 1, pe);
  s->bad_operator = nvshmemx_put_signal<int, A, P, kScope>(dst + 3 * kQueuedWords, src, 1, signal, 1, 0, pe);
}

template <bool kCooperative>
__global__ void count_blocks(int* count) {
  if (kCooperative) cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) atomicAdd(count, 1);
}

}  // namespace

void use_queue(Scope scope, int* dst, const int* src, uint64_t* signal, int pe, int handle) {
  run({.threads = threads_of(scope)}, queued, scope, dst, src, signal, pe, handle);
}

uint32_t words_behind_their_flag(Scope scope, bool by_quiet, int* inbox, int* flags) {
  const Buffer<uint32_t> late(Memory::local, 1);
  late.write({0});
  run({.threads = threads_of(scope)}, flag_after_group, scope, by_quiet, inbox, flags, late.data());
  return late.read()[0];
}

std::vector<double> add_floats(__half* in_half, float* in_float, double* in_double, uint32_t threads) {
  const Buffer<double> seen(Memory::local, threads);
  run({.threads = threads}, add_ones, in_half, in_float, in_double, seen.data());
  return seen.read();
}

std::vector<float> run_half_script(Scope scope, __half* word, int pe) {
  std::vector<float> results(3);
  if (scope == Scope::host) return half_script(word, pe, results.data()), results;
  const Buffer<float> out(Memory::local, results.size());
  run({}, half_kernel, word, pe, out.data());
  return out.read();
}

std::vector<std::vector<int>> run_region_script(Scope scope) {
  constexpr unsigned kThreads = 33;
  std::vector<int> all(kRegionSteps);
  if (scope == Scope::host) {
    int* out = all.data();
    nvshmemx_region_handle_t open = 0;
    REGION_STEPS(nvshmemx_region_start, nvshmemx_region_stop)
    nvshmemx_region_stop(open);
  } else {
    const Buffer<int> out(Memory::local, kRegionSteps * kThreads * 2);
    run({.blocks = 2, .threads = kThreads}, region_kernel, out.data());
    all = out.read();
  }
  std::vector<std::vector<int>> each;
  for (auto at = all.begin(); at != all.end(); at += kRegionSteps) each.emplace_back(at, at + kRegionSteps);
  return each;
}

std::vector<int> send_counted(int* inbox, int* seen, uint32_t count, uint64_t* counter, uint64_t start) {
  const Buffer<int> statuses(Memory::local, kCountedCalls);
  run({.threads = 64, .shared_bytes = static_cast<size_t>(nvshmemx_ask_smem(NVSHMEMX_SMEM_MINIMUM))}, counted,
      inbox, seen, count, counter, start, statuses.data());
  return statuses.read();
}

Statuses use_transport(Named transport, int* dst, const int* src, uint64_t* signal, int pe) {
  namespace by = nvshmemx::transport_policy;
  using nvshmemx::threadgroup;
  using nvshmemx::addressing::Auto;
  using nvshmemx::addressing::Pointer;
  const decltype(&transported<Auto, by::Auto, threadgroup::thread>) kernels[] = {
      transported<Auto, by::Auto, threadgroup::thread>, transported<Pointer, by::SM, threadgroup::warp>,
      transported<Pointer, by::TMA, threadgroup::block>, transported<Auto, by::Network, threadgroup::block>};
  const Buffer<Statuses> statuses(Memory::local, 1);
  run({.threads = threads_of(static_cast<Scope>(transport))}, kernels[static_cast<int>(transport)], dst, src,
      signal, pe, statuses.data());
  return statuses.read()[0];
}

const void* counting_kernel(bool cooperative) {
  return reinterpret_cast<const void*>(cooperative ? count_blocks<true> : count_blocks<false>);
}

}  // namespace heddle::test
