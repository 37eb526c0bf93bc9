// A sum over all threads of the job as an expert would write it on peer pointers: every block writes its
// part, under a flag, to every PE. Nothing is checked, and a wait never ends by itself.
#pragma once

#include <heddle/device.cuh>

namespace by_hand {

struct Lines {
  uint64_t* lines;  // symmetric: [2][PE][block][2]
  unsigned* turns;  // taken by earlier kernels
};

template <int kThreads>
class JobSum {
 public:
  __device__ explicit JobSum(Lines lines) : lines_(lines), turn_(*lines.turns) {}
  __device__ ~JobSum() {
    if (blockIdx.x == 0 && threadIdx.x == 0) *lines_.turns = turn_;
  }
  JobSum(const JobSum&) = delete;
  JobSum& operator=(const JobSum&) = delete;

  __device__ double all_reduce(double value) {
    const unsigned parts = heddle::n_pes() * gridDim.x;
    uint64_t* const lines = lines_.lines + ++turn_ % 2 * 2 * parts;
    value = block_sum(value);
    if (threadIdx.x < 2U * heddle::n_pes()) {
      uint64_t* const own = lines + 2 * (heddle::my_pe() * gridDim.x + blockIdx.x) + threadIdx.x % 2;
      volatile uint64_t* const to = heddle::peer_pointer(own, static_cast<int>(threadIdx.x / 2));
      *to =
          uint64_t{turn_} << 32 | static_cast<unsigned>(__double_as_longlong(value) >> threadIdx.x % 2 * 32);
    }
    value = 0;
    for (unsigned i = threadIdx.x; i < parts; i += kThreads) {
      const volatile uint64_t* const line = lines + 2 * i;
      uint64_t low = 0;
      uint64_t high = 0;
      do low = line[0], high = line[1];
      while (low >> 32 != turn_ || high >> 32 != turn_);
      value += __longlong_as_double(static_cast<long long>(high << 32 | static_cast<unsigned>(low)));
    }
    return block_sum(value);
  }

 private:
  __device__ static double block_sum(double value) {
    __shared__ double of_warps[kThreads / 32];
    for (int bits = 16; bits != 0; bits /= 2) value += __shfl_xor_sync(~0U, value, bits);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = 0;
    for (const double part : of_warps) value += part;
    return value;
  }

  Lines lines_;
  unsigned turn_;
};

}  // namespace by_hand
