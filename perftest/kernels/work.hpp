// What the host hands to a measuring kernel.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <heddle/abi/call.hpp>

namespace heddle::perftest {

// clang-format off
enum class Operation : uint8_t {
  sync, barrier, alltoall, broadcast, fcollect, reduce, reducescatter,
  put, get, put_bandwidth, put_signal, message_rate, atomic,
  all_reduce_norm, dispatch, combine,
  flag_round_trip, bare_copy  // the machine's limits, with no call of Heddle's
};
// clang-format on

/// A run of equal calls. Call `i` uses slot `i % slots` of both buffers; each slot has data of its own.
struct Work {
  Operation operation;
  abi::Type type;
  abi::Operator op;
  int width;  ///< bytes of an element
  size_t count;
  char* dst;
  char* src;
  size_t slot_bytes;
  int slots;
  int calls;
  int first_root;  ///< the root of slot 0; each further slot takes the next PE
  int pe;
  int pes;
  uint32_t salt;  ///< makes this run's data differ from that of all before it
  uint32_t staging_bytes;
  uint64_t* signal;  ///< symmetric, zero at the start
  uint64_t* stamps;  ///< out: the clock before the first call and after each, then the nanoseconds of all

  __host__ __device__ int next_pe() const { return pe + 1 == pes ? 0 : pe + 1; }
  __host__ __device__ int previous_pe() const { return (pe == 0 ? pes : pe) - 1; }
  /// For round trips PEs pair up; an odd one out plays both parts.
  __host__ __device__ int partner() const { return (pe ^ 1) < pes ? pe ^ 1 : pe; }
};

struct Launch {
  unsigned blocks;
  unsigned threads;
  bool cooperative;
  cudaStream_t stream;
};

using Launcher = cudaError_t (*)(const Launch&, const Work&);

template <class... Extra>
cudaError_t launch_kernel(void (*kernel)(Work, Extra...), const Launch& launch, const Work& work,
                          Extra... extra) {
  constexpr uint32_t kSharedWithoutAsking = 48 << 10;
  if (work.staging_bytes > kSharedWithoutAsking) {
    const cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                   static_cast<int>(work.staging_bytes));
    if (error != cudaSuccess) return error;
  }
  cudaLaunchAttribute resident{};
  resident.id = cudaLaunchAttributeCooperative;
  resident.val.cooperative = 1;
  const cudaLaunchConfig_t config{launch.blocks, launch.threads, work.staging_bytes,
                                  launch.stream, &resident,      launch.cooperative ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, work, extra...);
}

}  // namespace heddle::perftest
