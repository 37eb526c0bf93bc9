#include <nvshmem.h>
#include <nvshmemx.h>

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
    case Call::atomic_add:
      return nvshmem_uint64_atomic_add(word, 1, a.pe);
    case Call::signal:
      return nvshmemx_signal_op(word, a.count, a.option, a.pe);
    case Call::wait:
      return nvshmem_uint64_wait_until(word, a.option, a.count);
    case Call::global_exit:
      return nvshmem_global_exit(a.option);
    default:
      return delay(static_cast<uint32_t>(a.option) * 1000);
  }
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
    default:
      if (threadIdx.x == 0) call_alone(a);
  }
}

}  // namespace

void start_kernel(const Arguments& arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = 1;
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
