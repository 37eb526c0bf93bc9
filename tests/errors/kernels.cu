#include <heddle/nvshmem.h>

#include <heddle/device.cuh>

#include "tests/errors/kernels.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

constexpr unsigned kThreads = 32;

__device__ void call_alone(const Arguments& a) {
  auto* word = static_cast<uint64_t*>(a.dst);
  switch (a.call) {
    case Call::float_sum_by_thread:
      nvshmem_float_sum_reduce(a.team, static_cast<float*>(a.dst), static_cast<const float*>(a.src), a.count);
      return;
    case Call::put:
      return nvshmem_putmem(a.dst, a.src, a.count, a.pe);
    case Call::get:
      return nvshmem_getmem(a.dst, a.src, a.count, a.pe);
    case Call::put_at_heap_start:
      return nvshmem_char_p(detail::state().heap + a.option, 1, a.pe);
    case Call::put_at_heap_end:
      return nvshmem_char_p(detail::state().heap + detail::known_heap_bytes() + a.option, 1, a.pe);
    case Call::atomic_add:
      return nvshmem_uint64_atomic_add(word, 1, a.pe);
    case Call::signal:
      return nvshmemx_signal_op(word, a.count, a.option, a.pe);
    case Call::put_signal:
      return nvshmem_putmem_signal(a.dst, a.src, a.count, a.signal, 1, a.option, a.pe);
    case Call::wait:
      return nvshmem_uint64_wait_until(word, a.option, a.count);
    case Call::global_exit:
      return nvshmem_global_exit(a.option);
    default:
      return delay(static_cast<uint32_t>(a.option) * 1000);
  }
}

__device__ void call_on_channel(const Arguments& a) {
  Channel channel(Block{}, Team(a.team));
  switch (a.call) {
    case Call::abandon:
      channel.arrive();
      if (channel.size() > 1) static_cast<void>(channel.wait_for(1000));  // which runs out
      return;
    case Call::sum_and_hold:
      heddle::reduce(channel, static_cast<float*>(a.dst), static_cast<const float*>(a.src), a.count);
      return delay(60'000'000);
    case Call::wait_first:
      return channel.wait();
    case Call::arrive_twice:
      channel.arrive();
      return channel.arrive();
    default:
      const auto round = channel.round();
      const uint32_t last = round.capacity<double>() - 1;
      if (threadIdx.x == 0) round.send(a.pe, a.call == Call::send ? last : last + 1, 1.0);
  }
}

__device__ void send_count_to_each(const Arguments& a) {
  __shared__ int counts[kThreads];
  counts[threadIdx.x] = static_cast<int>(a.count);
  const size_t capacity = a.option != 0 ? a.option : kThreads * a.count;
  alltoallv(Block{}, a.team, static_cast<float*>(a.dst), capacity, static_cast<const float*>(a.src),
            Splits<int>{counts});
}

__global__ void call(Arguments a) {
  auto* dst = static_cast<float*>(a.dst);
  const auto* src = static_cast<const float*>(a.src);
  switch (a.call) {
    case Call::barrier:
      nvshmemx_barrier_block(a.team);
      return;
    case Call::broadcast:
      nvshmemx_float_broadcast_block(a.team, dst, src, a.count, a.pe);
      return;
    case Call::fcollect:
      nvshmemx_float_fcollect_block(a.team, dst, src, a.count);
      return;
    case Call::float_sum:
      nvshmemx_float_sum_reduce_block(a.team, dst, src, a.count);
      return;
    case Call::float_max:
      nvshmemx_float_max_reduce_block(a.team, dst, src, a.count);
      return;
    case Call::int_sum:
      nvshmemx_int_sum_reduce_block(a.team, static_cast<int*>(a.dst), static_cast<const int*>(a.src),
                                    a.count);
      return;
    case Call::sync_on_channel:
      return heddle::sync(Block{}, Team(a.team).on_channel(a.option));
    case Call::one_shot_sum:
      return reduce(Block{}, a.team, dst, src, a.count, Sum{}, OneShot{});
    case Call::pull_sum:
      return reduce(Block{}, a.team, dst, src, a.count, Sum{}, Pull{});
    case Call::grid_sum:
      return reduce(Grid{}, a.team, dst, src, a.count, Sum{}, Policy<Direct, Routes<route::peer>>{});
    case Call::mapped_barrier:
      return heddle::barrier(Block{}, a.team, Routes<route::mapped>{});
    case Call::mapped_values:
      return static_cast<void>(Channel(Block{}, a.team, Routes<route::mapped>{}).all_reduce(1));
    case Call::alltoalls:
      return heddle::alltoalls(Block{}, a.team, dst, src, a.option, a.option, a.count);
    case Call::alltoallv:
      return send_count_to_each(a);
    case Call::abandon:
    case Call::sum_and_hold:
    case Call::wait_first:
    case Call::arrive_twice:
    case Call::send_past_the_end:
    case Call::send:
      return call_on_channel(a);
    default:
      if (threadIdx.x == 0) call_alone(a);
  }
}

}  // namespace

void start_kernel(const Arguments& arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = arguments.blocks;
  config.blockDim = kThreads;
  cudaLaunchKernelEx(&config, call, arguments);
}

int launch_collectively(unsigned blocks) {
  Arguments arguments{Call::pause};
  void* pointers[] = {&arguments};
  return nvshmemx_collective_launch(reinterpret_cast<const void*>(&call), blocks, kThreads, pointers, 0,
                                    nullptr);
}

}  // namespace heddle::test
