// CUDA's errors as exceptions, and owners for its handles.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace heddle::perftest {

inline void check(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return;
  throw std::runtime_error(
      std::string(doing) + ": " + cudaGetErrorString(error) +
      (error == cudaErrorCooperativeLaunchTooLarge ? ". Lower --blocks or --threads" : ""));
}

template <auto kRelease>
struct Release {
  template <class Handle>
  void operator()(Handle handle) const {
    kRelease(handle);
  }
};
template <class Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<kRelease>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
template <class T>
using DeviceArray = Owned<T*, cudaFree>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  return Stream(stream);
}

inline Event record_event(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "making an event");
  Event owned(event);
  check(cudaEventRecord(event, stream), "recording an event");
  return owned;
}

template <class T>
DeviceArray<T> make_device_array(size_t count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)), "allocating device memory");
  return DeviceArray<T>(static_cast<T*>(memory));
}

/// What `enqueue` puts on the stream, as a graph.
template <class Enqueue>
Graph capture(cudaStream_t stream, Enqueue enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
  enqueue();
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph), "capturing a graph");
  const Owned<cudaGraph_t, cudaGraphDestroy> owned(graph);
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph, 0), "instantiating a graph");
  return Graph(ready);
}

}  // namespace heddle::perftest
