// What the examples that compare two ways share: a size from the command line, and the time of a graph.
#pragma once

#include <algorithm>

#include "example.cuh"

namespace example {

/// The `index`-th argument, which must be a positive multiple of `step`, or `otherwise` without one.
inline int size_argument(int argc, char** argv, int index, int step, int otherwise) {
  if (index >= argc) return otherwise;
  constexpr long kLargest = 1 << 20;
  char* end = nullptr;
  const long size = strtol(argv[index], &end, 10);
  if (*end == '\0' && size > 0 && size <= kLargest && size % step == 0) return static_cast<int>(size);
  fprintf(stderr, "'%s' is no multiple of %d from %d to %ld.\n", argv[index], step, step, kLargest);
  nvshmem_global_exit(EXIT_FAILURE);
  return otherwise;
}

inline int multiprocessors() {
  int gpu = 0;
  int count = 0;
  check(cudaGetDevice(&gpu));
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, gpu));
  return count;
}

/// Captures `times` calls of `enqueue(stream)`, replays them `samples` times with all PEs starting together,
/// and gives the median microseconds of one call.
template <class Enqueue>
float time_in_graph(int times, int samples, Enqueue enqueue) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaEvent_t begin = nullptr;
  cudaEvent_t end = nullptr;
  check(cudaDeviceSynchronize());
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaEventCreate(&begin));
  check(cudaEventCreate(&end));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < times; ++i) enqueue(stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));

  std::vector<float> milliseconds(samples);
  for (float& sample : milliseconds) {
    nvshmemx_barrier_all_on_stream(stream);
    check(cudaEventRecord(begin, stream));
    check(cudaGraphLaunch(executable, stream));
    check(cudaEventRecord(end, stream));
    check(cudaStreamSynchronize(stream));
    check(cudaEventElapsedTime(&sample, begin, end));
  }
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  check(cudaEventDestroy(begin));
  check(cudaEventDestroy(end));
  check(cudaStreamDestroy(stream));
  std::sort(milliseconds.begin(), milliseconds.end());
  return milliseconds[samples / 2] * 1000 / static_cast<float>(times);
}

}  // namespace example
