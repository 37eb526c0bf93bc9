// A graph of what a function enqueues.
#pragma once

#include <functional>

#include "tests/support/launch.hpp"

namespace heddle::test {

class Captured {
 public:
  Captured(const Stream& stream, const std::function<void()>& enqueue) {
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
    enqueue();
    check(cudaStreamEndCapture(stream.get(), &graph), "cudaStreamEndCapture");
    check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "cudaGraphInstantiate");
  }
  Captured(const Captured&) = delete;
  Captured& operator=(const Captured&) = delete;
  ~Captured() {
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
  }

  void replay(const Stream& stream) const {
    check(cudaGraphLaunch(executable, stream.get()), "cudaGraphLaunch");
    stream.wait();
  }

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
};

}  // namespace heddle::test
