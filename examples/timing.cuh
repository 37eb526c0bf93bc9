// What the examples that compare two ways share: their one argument, and the time of a graph.
#pragma once

#include <string>

#include "example.cuh"

namespace example {

constexpr int kSamples = 7;

/// Without the argument `time`, an example only checks a small case.
inline bool wants_times(int argc, char** argv) {
  if (argc == 1 || (argc == 2 && std::string(argv[1]) == "time")) return argc == 2;
  fprintf(stderr, "%s takes no argument, or 'time'.\n", argv[0]);
  nvshmem_global_exit(2);
  return false;
}

inline std::string labelled(const std::string& way, float microseconds) {
  char number[32];
  snprintf(number, sizeof number, " %.2f", microseconds);
  return "  " + way + number;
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
