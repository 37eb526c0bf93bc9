// The capture and graph calls.
#include "emulator/cudart/capture.hpp"

using namespace heddle::emulator;

namespace {

struct Executable {
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<Marker> last_replay;
};

Handles<cudaGraph_t, Graph>& graphs() { return immortal<Handles<cudaGraph_t, Graph>>(); }
Handles<cudaGraphExec_t, Executable>& executables() {
  return immortal<Handles<cudaGraphExec_t, Executable>>();
}

/// Branches run side by side, since their kernels may wait for each other.
void replay(const Graph& graph) {
  std::mutex mutex;
  std::condition_variable step_ended;
  std::vector<size_t> ended(graph.branches.size());
  const auto run_branch = [&](size_t branch) {
    for (const Step& step : graph.branches[branch]) {
      Lock lock(mutex);
      for (size_t other = 0; other < step.after.size(); ++other) {
        step_ended.wait(lock, [&] { return ended[other] >= step.after[other]; });
      }
      lock.unlock();
      if (sticky_error() == 0) step.work();
      lock.lock();
      ++ended[branch];
      step_ended.notify_all();
    }
  };
  std::vector<std::thread> others;
  for (size_t branch = 1; branch < graph.branches.size(); ++branch) others.emplace_back(run_branch, branch);
  run_branch(0);
  for (std::thread& other : others) other.join();
}

std::vector<std::vector<size_t>> topology(const Graph& graph) {
  std::vector<std::vector<size_t>> edges;
  for (const auto& branch : graph.branches) {
    for (const Step& step : branch) edges.push_back(step.after);
  }
  return edges;
}

template <class Body>
cudaError_t locked_api(Body body) {
  return api([&] {
    const Lock lock = lock_streams();
    body();
  });
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return locked_api([&] { begin_capture(find_stream(stream), mode); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return locked_api([&] {
    out(graph) = nullptr;
    *graph = graphs().add(std::make_shared<Graph>(end_capture(find_stream(stream))));
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies, const cudaGraphEdgeData** edges,
                                     size_t* count) {
  return locked_api([&] {
    require(graph == nullptr && dependencies == nullptr && edges == nullptr && count == nullptr,
            cudaErrorNotSupported);
    const Stream& stream = find_stream(handle);
    for (const auto& [other_handle, other] : all_streams()) {
      require(!stream.legacy || !other->captured.capture || !implicitly_ordered(stream, *other),
              cudaErrorStreamCaptureImplicit);
    }
    out(status) = cudaStreamCaptureStatusNone;
    if (const Capture* capture = stream.captured.capture.get()) {
      *status = capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
      if (id != nullptr) *id = capture->id;
    }
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return api_without_context([&] { *mode = exchange_capture_mode(out(mode)); });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return locked_api([&] {
    require(nodes == nullptr, cudaErrorNotSupported);
    out(count) = topology(*graphs()[graph]).size();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return locked_api([&] { graphs().remove(graph); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return locked_api([&] {
    require(executable != nullptr);
    *executable = executables().add(std::make_shared<Executable>(Executable{graphs()[graph], nullptr}));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t handle, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* result) {
  return locked_api([&] {
    Executable& executable = *executables()[handle];
    const bool alike = topology(*executable.graph) == topology(*graphs()[graph]);
    out(result) = {alike ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged, nullptr,
                   nullptr};
    require(alike, cudaErrorGraphExecUpdateFailure);
    executable.graph = graphs()[graph];
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return locked_api(
      [&] { enqueue(usable_stream(stream), nullptr, {executables()[executable]->last_replay}); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream_handle) {
  return locked_api([&] {
    Executable& executable = *executables()[handle];
    Stream& stream = usable_stream(stream_handle);
    if (stream.captured.capture) spoil(*stream.captured.capture, cudaErrorStreamCaptureUnsupported);
    executable.last_replay =
        enqueue(stream, [graph = executable.graph] { replay(*graph); }, {executable.last_replay});
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return locked_api([&] { executables().remove(executable); });
}
