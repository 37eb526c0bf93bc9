// What the examples share: starting a job, launching a kernel, and ending with a verdict.
#pragma once

#include <nvshmem.h>
#include <nvshmemx.h>

#include <algorithm>
#include <vector>

namespace example {

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  nvshmem_global_exit(EXIT_FAILURE);
}

/// Joins the job and takes a GPU of this node.
inline void start() {
  nvshmem_init();
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus));
  check(cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % gpus));
}

inline int attribute(cudaDeviceAttr which) {
  int gpu = 0;
  int value = 0;
  check(cudaGetDevice(&gpu));
  check(cudaDeviceGetAttribute(&value, which, gpu));
  return value;
}

/// Under MPS, this PE's share of them.
inline int multiprocessors() { return attribute(cudaDevAttrMultiProcessorCount); }
inline bool all_pes_are_mapped() { return nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED) == nvshmem_n_pes(); }

/// A number that looks random, and that every PE can work out.
__host__ __device__ inline unsigned mix(unsigned seed, size_t index) {
  unsigned bits = (seed + 1) * 0x9e3779b1U ^ static_cast<unsigned>(index) * 0x85ebca6bU;
  bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
  return bits ^ bits >> 13;
}

/// `count` zeros in the symmetric heap. Every PE makes the call; nvshmem_finalize frees them.
template <class T>
T* allocate(size_t count) {
  void* memory = nvshmem_calloc(count, sizeof(T));
  if (memory == nullptr) check(cudaErrorMemoryAllocation);
  return static_cast<T*>(memory);
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = allocate<T>(values.size());
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

/// `count` zeros in memory that only this PE reaches. It lasts as long as the process.
template <class T>
T* ordinary(size_t count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  check(cudaMemset(memory, 0, count * sizeof(T)));
  return static_cast<T*>(memory);
}

template <class T>
T* upload_ordinary(const std::vector<T>& values) {
  T* memory = ordinary<T>(values.size());
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

template <class T>
std::vector<T> download(const T* memory, size_t count) {
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

/// An ordinary launch, whose error ends the job.
template <class... Parameters, class... Arguments>
void enqueue(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, cudaStream_t stream,
             Arguments... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = blocks;
  config.blockDim = threads;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

/// Launches `kernel` with all its blocks resident at once, which blocks that wait for each other need.
template <class Arguments>
void launch(void (*kernel)(Arguments), unsigned blocks, unsigned threads, Arguments arguments,
            cudaStream_t stream) {
  void* pointers[] = {&arguments};
  if (nvshmemx_collective_launch(reinterpret_cast<const void*>(kernel), blocks, threads, pointers, 0,
                                 stream) != 0)
    nvshmem_global_exit(EXIT_FAILURE);
}

template <class Arguments>
void run(void (*kernel)(Arguments), unsigned blocks, unsigned threads, Arguments arguments) {
  launch(kernel, blocks, threads, arguments, nullptr);
  check(cudaDeviceSynchronize());
}

/// Leaves the job, and returns the exit status.
inline int finish(const char* name, bool correct) {
  printf("%s: PE %d of %d: %s\n", name, nvshmem_my_pe(), nvshmem_n_pes(), correct ? "correct" : "WRONG");
  nvshmem_finalize();
  return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace example
