// Heddle's twin; see bench.cuh. It uses NVSHMEM's names, except in two variants:
//   -held      calls in a kernel, on a channel that stays open
//   -ordinary  stream calls of the C++ API, between buffers from cudaMalloc
#include <nvshmem.h>
#include <nvshmemx.h>

#include <heddle/device.cuh>
#include <heddle/host.hpp>

#include "bench.cuh"

namespace race {
namespace {

#define SCOPED(name, ...)                                               \
  do {                                                                  \
    if constexpr (kThreads == 32) nvshmemx_##name##_warp(__VA_ARGS__);  \
    if constexpr (kThreads != 32) nvshmemx_##name##_block(__VA_ARGS__); \
  } while (0)

template <int kThreads, Op kOp>
__global__ void __launch_bounds__(512) lone_calls(float* dst, const float* src, size_t n, int calls) {
  const nvshmem_team_t world = NVSHMEM_TEAM_WORLD;
  for (int i = 0; i < calls; ++i) {
    if constexpr (kOp == kSync) SCOPED(team_sync, world);
    if constexpr (kOp == kBarrier) SCOPED(barrier, world);
    if constexpr (kOp == kAllreduce) SCOPED(float_sum_reduce, world, dst, src, n);
    if constexpr (kOp == kReducescatter) SCOPED(float_sum_reducescatter, world, dst, src, n);
    if constexpr (kOp == kAllgather) SCOPED(float_fcollect, world, dst, src, n);
    if constexpr (kOp == kAlltoall) SCOPED(float_alltoall, world, dst, src, n);
  }
}

template <int kThreads, Op kOp>
__global__ void __launch_bounds__(512) held_calls(float* dst, const float* src, size_t n, int calls) {
  using Group = std::conditional_t<kThreads == 32, heddle::Warp, heddle::Block>;
  heddle::Channel channel(Group{}, heddle::Team::world(), heddle::Routes<heddle::route::mapped>{});
  for (int i = 0; i < calls; ++i) {
    if constexpr (kOp == kSync) {
      channel.arrive(heddle::MemoryOrder::relaxed);
      channel.wait();
    }
    if constexpr (kOp == kBarrier) channel.barrier();
    if constexpr (kOp == kAllreduce) heddle::reduce(channel, dst, src, n, heddle::Sum{});
    if constexpr (kOp == kReducescatter) heddle::reducescatter(channel, dst, src, n, heddle::Sum{});
    if constexpr (kOp == kAllgather) heddle::fcollect(channel, dst, src, n);
    if constexpr (kOp == kAlltoall) heddle::alltoall(channel, dst, src, n);
  }
}

template <int kThreads, Op kOp>
void kernel_rows(Bench& b, size_t bytes) {
  const auto row = [&](const char* variant, void (*kernel)(float*, const float*, size_t, int)) {
    b.kernel_row(variant, kThreads, {kOp, false, bytes}, [&](int calls) {
      b.launch(kernel, 1, kThreads, static_cast<float*>(b.dst), static_cast<const float*>(b.src), bytes / 4,
               calls);
    });
  };
  row("", lone_calls<kThreads, kOp>);
  if (bytes <= 1024) row("-held", held_calls<kThreads, kOp>);
}

template <int kThreads>
void sweep(Bench& b, size_t largest) {
  kernel_rows<kThreads, kSync>(b, 0);
  kernel_rows<kThreads, kBarrier>(b, 0);
  for (size_t bytes = 16; bytes <= largest; bytes *= 4) {
    kernel_rows<kThreads, kAllreduce>(b, bytes);
    kernel_rows<kThreads, kReducescatter>(b, bytes);
    kernel_rows<kThreads, kAllgather>(b, bytes);
    kernel_rows<kThreads, kAlltoall>(b, bytes);
  }
}

void enqueue_by_name(const Bench& b, Call c) {
  using Narrow = __nv_bfloat16;
  const void* const src = c.op == kInPlace ? b.dst : b.src;
#define TYPED(name, ...)                                                                                     \
  MUST(c.bf16 ? nvshmemx_bfloat16_##name##_on_stream(NVSHMEM_TEAM_WORLD, static_cast<Narrow*>(b.dst),        \
                                                     static_cast<const Narrow*>(src), __VA_ARGS__, b.stream) \
              : nvshmemx_float_##name##_on_stream(NVSHMEM_TEAM_WORLD, static_cast<float*>(b.dst),            \
                                                  static_cast<const float*>(src), __VA_ARGS__, b.stream))
  if (c.op == kAllreduce || c.op == kInPlace) TYPED(sum_reduce, c.count());
  if (c.op == kReducescatter) TYPED(sum_reducescatter, c.count());
  if (c.op == kAllgather) TYPED(fcollect, c.count());
  if (c.op == kAlltoall) TYPED(alltoall, c.count());
  if (c.op == kBroadcast) TYPED(broadcast, c.count(), 0);
}

void enqueue_on_team(const Bench& b, Call c) {
  const auto world = heddle::host::Team::world();
  const auto sum = heddle::host::Reduction::sum();
  auto* const dst = static_cast<__nv_bfloat16*>(b.dst);
  const auto* const src = c.op == kInPlace ? dst : static_cast<const __nv_bfloat16*>(b.src);
  if (c.op == kAllreduce || c.op == kInPlace) world.reduce(dst, src, c.count(), sum, b.stream);
  if (c.op == kReducescatter) world.reducescatter(dst, src, c.count(), sum, b.stream);
  if (c.op == kAllgather) world.fcollect(dst, src, c.count(), b.stream);
  if (c.op == kAlltoall) world.alltoall(dst, src, c.count(), b.stream);
  if (c.op == kBroadcast) world.broadcast(dst, src, c.count(), 0, b.stream);
}

void run_rows(Bench& b) {
  const auto session = heddle::host::Session::from_mpi(MPI_COMM_WORLD);
  heddle::host::Buffer<char> src(kLargest * b.pes);
  heddle::host::Buffer<char> dst(kLargest * b.pes);
  b.src = src.data();
  b.dst = dst.data();
  b.stream_rows([&](Call c) { enqueue_by_name(b, c); });
  sweep<32>(b, 16 << 10);
  sweep<512>(b, 1 << 20);

  b.label += "-ordinary";
  b.largest = 4 << 20;
  b.bf16_only = true;
  MUST(cudaMalloc(&b.src, b.largest * b.pes));
  MUST(cudaMalloc(&b.dst, b.largest * b.pes));
  b.stream_rows([&](Call c) { enqueue_on_team(b, c); });
}

}  // namespace
}  // namespace race

int main(int argc, char** argv) {
  race::Bench bench(argc, argv);
  race::run_rows(bench);
  MPI_Finalize();
  return bench.failed ? 1 : 0;
}
