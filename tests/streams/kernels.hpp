// Users' kernels that run beside the library's.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace heddle::test {

/// Holds up the stream.
void delay_stream(cudaStream_t stream, uint32_t microseconds);
/// A block's sum on a channel of the world team.
void sum_in_kernel(cudaStream_t stream, int channel, int* dst, const int* src, size_t count);
void barrier_in_kernel(cudaStream_t stream);

/// In pinned memory.
struct Watchers {
  unsigned started;
  unsigned gave_up;
};
/// Blocks that fill the GPU, in so many waves. Each polls until the byte is `wanted`, or for `patience_us`.
/// Gives the blocks of a wave.
unsigned fill_gpu(cudaStream_t stream, int waves, const uint8_t* byte, uint8_t wanted, uint32_t patience_us,
                  Watchers* watchers);
/// One such block.
void occupy_one_block(cudaStream_t stream, const uint8_t* byte, uint8_t wanted, uint32_t patience_us,
                      Watchers* watchers);

/// A collective launch of the largest grid, whose blocks each add 1 on every PE and wait until all have. Sets
/// `late` if that takes over a second. `arrived` counts over all launches, of which this is the `launch`-th.
void meet_in_largest_grid(cudaStream_t stream, unsigned threads, unsigned* arrived, unsigned launch,
                          int* late);

}  // namespace heddle::test
