#include "tests/streams/kernels.hpp"

#include <heddle/nvshmem.h>

#include <heddle/device.cuh>
#include <stdexcept>

#include "tests/support/launch.hpp"
#include "tests/support/skew.cuh"

namespace heddle::test {
namespace {

using Peer = Routes<route::peer>;

__global__ void hold(uint32_t microseconds) { delay(microseconds); }

__global__ void sum(int channel, int* dst, const int* src, size_t count) {
  reduce(Block{}, Team::world().on_channel(channel), dst, src, count, Sum{}, Policy<OneShot, Peer>{});
}

__global__ void meet() { barrier(Block{}, Team::world()); }

__global__ void __launch_bounds__(1024, 2)
    watch(const volatile uint8_t* byte, uint8_t wanted, uint32_t patience_us, Watchers* watchers) {
  if (threadIdx.x == 0) {
    atomicAdd_system(&watchers->started, 1);
    const uint64_t end = instr::nanoseconds() + uint64_t{patience_us} * 1000;
    while (*byte != wanted && instr::nanoseconds() < end) instr::pause();
    if (*byte != wanted) watchers->gave_up = 1;
  }
  __syncthreads();
}

__global__ void __launch_bounds__(1024) check_in(unsigned* arrived, unsigned launch, int* late) {
  if (threadIdx.x == 0) {
    for (int pe = 0; pe < n_pes(); ++pe) atomic_update<Update::add>(arrived, 1U, pe, Peer{});
    const uint64_t end = instr::nanoseconds() + 1'000'000'000;
    const auto all = [&] { return reached(arrived, Compare::ge, launch * gridDim.x * n_pes()); };
    while (!all() && instr::nanoseconds() < end) instr::pause();
    if (!all()) *late = 1;
  }
  __syncthreads();
}

}  // namespace

void delay_stream(cudaStream_t stream, uint32_t microseconds) {
  launch({.stream = stream}, hold, microseconds);
}

void sum_in_kernel(cudaStream_t stream, int channel, int* dst, const int* src, size_t count) {
  launch({.threads = 64, .stream = stream}, sum, channel, dst, src, count);
}

void barrier_in_kernel(cudaStream_t stream) { launch({.threads = 64, .stream = stream}, meet); }

unsigned fill_gpu(cudaStream_t stream, int waves, const uint8_t* byte, uint8_t wanted, uint32_t patience_us,
                  Watchers* watchers) {
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, 0), "cudaGetDeviceProperties");
  const unsigned wave = gpu.multiProcessorCount * (gpu.maxThreadsPerMultiProcessor / 512);
  launch({.blocks = wave * waves, .threads = 512, .stream = stream}, watch, byte, wanted, patience_us,
         watchers);
  return wave;
}

void occupy_one_block(cudaStream_t stream, const uint8_t* byte, uint8_t wanted, uint32_t patience_us,
                      Watchers* watchers) {
  launch({.stream = stream}, watch, byte, wanted, patience_us, watchers);
}

void meet_in_largest_grid(cudaStream_t stream, unsigned threads, unsigned* arrived, unsigned launch,
                          int* late) {
  void* arguments[] = {&arrived, &launch, &late};
  const auto* const kernel = reinterpret_cast<const void*>(&check_in);
  if (nvshmemx_collective_launch(kernel, dim3(0, 0, 0), threads, arguments, 0, stream) != 0)
    throw std::runtime_error("the collective launch was refused");
}

}  // namespace heddle::test
