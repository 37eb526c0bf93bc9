// Stream order, events, capture and replay. Gates, not delays, hold work back.
#include <cuda.h>

#include <functional>

#include "tests/emulator/support.cuh"

namespace heddle::test {
namespace {

class Streams : public testing::Test {
 protected:
  void SetUp() override {
    EXPECT_OK(cudaStreamCreate(&a));
    EXPECT_OK(cudaStreamCreate(&b));
    EXPECT_OK(cudaStreamCreateWithFlags(&independent, cudaStreamNonBlocking));
    EXPECT_OK(cudaEventCreate(&first));
    EXPECT_OK(cudaEventCreate(&second));
  }

  void TearDown() override {
    open_gate();
    for (cudaStream_t stream : {a, b, independent}) EXPECT_OK(cudaStreamDestroy(stream));
    for (cudaEvent_t event : {first, second}) EXPECT_OK(cudaEventDestroy(event));
    cudaGetLastError();
  }

  void hold(cudaStream_t stream) {
    EXPECT_OK(launch_lambda({.stream = stream}, [this] { await(gate, 1); }));
  }
  void open_gate() {
    store(gate, 1);
    EXPECT_OK(cudaDeviceSynchronize());
  }
  /// Appends a decimal digit to `trace`.
  void note(cudaStream_t stream, int digit) {
    EXPECT_OK(launch_lambda({.stream = stream}, [this, digit] { trace = trace * 10 + digit; }));
  }
  void order(cudaStream_t before, cudaStream_t after) {
    EXPECT_OK(cudaEventRecord(first, before));
    EXPECT_OK(cudaStreamWaitEvent(after, first));
  }
  cudaGraphExec_t finish_capture() {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    EXPECT_OK(cudaStreamEndCapture(a, &graph));
    EXPECT_OK(cudaGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    EXPECT_OK(cudaGraphDestroy(graph));
    return executable;
  }
  cudaError_t end_capture() {
    cudaGraph_t graph = nullptr;
    return cudaStreamEndCapture(a, &graph);
  }

  cudaStream_t a{}, b{}, independent{};
  cudaEvent_t first{}, second{};
  int gate = 0;
  int trace = 0;
};

TEST_F(Streams, AMemsetWaitsOnlyInAContextThatSynchronizesThem) {
  int word = 0;
  hold(nullptr);
  EXPECT_OK(cudaMemset(&word, 1, 1));
  EXPECT_EQ(load(word), 0);

  ASSERT_EQ(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS), CUDA_SUCCESS);
  EXPECT_OK(launch_lambda({.stream = independent}, [this] {
    for (int i = 0; i < 20; ++i) __nanosleep(1'000'000);
    store(gate, 1);
  }));
  EXPECT_OK(cudaMemset(&word, 2, 1));
  EXPECT_EQ(load(word), 2);
  ASSERT_EQ(cuCtxSetFlags(0), CUDA_SUCCESS);
  open_gate();
}

TEST_F(Streams, TheLegacyStreamOrdersOnlyBlockingStreams) {
  hold(a);
  note(a, 2);
  note(nullptr, 3);
  note(b, 4);
  note(independent, 1);
  EXPECT_OK(cudaStreamSynchronize(independent));
  EXPECT_EQ(cudaStreamQuery(b), cudaErrorNotReady);
  EXPECT_OK(cudaGetLastError());
  open_gate();
  EXPECT_EQ(trace, 1234);
}

TEST_F(Streams, AWaitSeesTheRecordBeforeIt) {
  hold(a);
  note(a, 2);
  order(a, b);
  note(b, 3);
  note(independent, 1);
  EXPECT_OK(cudaEventRecord(first, independent));
  EXPECT_OK(cudaEventSynchronize(first));
  EXPECT_OK(cudaLaunchHostFunc(b, [](void* value) { *static_cast<int*>(value) *= -1; }, &trace));
  EXPECT_OK(cudaEventRecord(second, b));
  float milliseconds = 0;
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, first, second), cudaErrorNotReady);
  open_gate();
  EXPECT_EQ(trace, -123);
  EXPECT_OK(cudaEventElapsedTime(&milliseconds, first, second));
  EXPECT_GT(milliseconds, 0);
}

TEST_F(Streams, ADestroyedStreamFinishesItsWork) {
  cudaStream_t stream = nullptr;
  EXPECT_OK(cudaStreamCreate(&stream));
  hold(stream);
  note(stream, 7);
  EXPECT_OK(cudaStreamDestroy(stream));
  EXPECT_EQ(cudaStreamQuery(stream), cudaErrorInvalidResourceHandle);
  open_gate();
  EXPECT_EQ(trace, 7);
}

TEST_F(Streams, PageableSourcesAreReadAtTheCallAndPinnedOnesInOrder) {
  int* pinned = nullptr;
  int* device = nullptr;
  EXPECT_OK(cudaMallocHost(&pinned, sizeof(int)));
  EXPECT_OK(cudaMalloc(&device, 2 * sizeof(int)));
  int pageable = *pinned = 1;
  hold(a);
  EXPECT_OK(cudaMemcpyAsync(device, &pageable, sizeof(int), cudaMemcpyHostToDevice, a));
  EXPECT_OK(cudaMemcpyAsync(device + 1, pinned, sizeof(int), cudaMemcpyDefault, a));
  pageable = *pinned = 2;
  store(gate, 1);
  std::vector<int> copy(2);
  EXPECT_OK(cudaMemcpyAsync(copy.data(), device, 2 * sizeof(int), cudaMemcpyDeviceToHost, a));
  EXPECT_EQ(copy, (std::vector<int>{1, 2}));
  EXPECT_OK(cudaFreeAsync(device, a));
  EXPECT_OK(cudaFreeHost(pinned));
}

TEST_F(Streams, CapturedWorkRunsOnlyInReplays) {
  EXPECT_OK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
  note(a, 1);
  order(a, b);
  note(b, 2);
  order(b, a);
  note(a, 3);
  cudaStreamCaptureStatus status{};
  EXPECT_OK(cudaStreamIsCapturing(b, &status));
  EXPECT_EQ(status, cudaStreamCaptureStatusActive);
  cudaGraphExec_t executable = finish_capture();
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_EQ(trace, 0);

  // Replays of one graph never overlap, even in different streams.
  hold(b);
  EXPECT_OK(cudaGraphLaunch(executable, b));
  EXPECT_OK(cudaGraphLaunch(executable, independent));
  EXPECT_OK(cudaGraphExecDestroy(executable));
  note(independent, 9);
  open_gate();
  EXPECT_EQ(trace, 1231239);
}

TEST_F(Streams, BranchesOfAGraphRunSideBySide) {
  EXPECT_OK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
  order(a, b);
  hold(a);
  note(a, 5);
  EXPECT_OK(launch_lambda({.stream = b}, [this] { store(gate, 1); }));
  order(b, a);
  cudaGraphExec_t executable = finish_capture();
  EXPECT_OK(cudaGraphLaunch(executable, a));
  EXPECT_OK(cudaStreamSynchronize(a));
  EXPECT_EQ(trace, 5);
  EXPECT_OK(cudaGraphExecDestroy(executable));
}

TEST_F(Streams, IllegalCallsSpoilACapture) {
  void* memory = nullptr;
  EXPECT_OK(cudaEventRecord(second, independent));
  const std::vector<std::pair<cudaError_t, std::function<cudaError_t()>>> calls = {
      {cudaErrorStreamCaptureUnsupported, [&] { return cudaStreamSynchronize(a); }},
      {cudaErrorStreamCaptureUnsupported, [&] { return cudaStreamQuery(a); }},
      {cudaErrorStreamCaptureUnsupported, [&] { return cudaDeviceSynchronize(); }},
      {cudaErrorStreamCaptureUnsupported, [&] { return cudaMalloc(&memory, 8); }},
      {cudaErrorStreamCaptureImplicit, [&] { return cudaMemcpy(&trace, &gate, 4, cudaMemcpyDefault); }},
      {cudaErrorStreamCaptureIsolation, [&] { return cudaStreamWaitEvent(a, second); }},
      {cudaErrorCapturedEvent, [&] { return cudaEventRecord(first, a), cudaEventSynchronize(first); }},
  };
  for (const auto& [error, call] : calls) {
    EXPECT_OK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
    EXPECT_EQ(call(), error);
    EXPECT_EQ(launch_lambda({.stream = a}, [] {}), cudaErrorStreamCaptureInvalidated);
    EXPECT_EQ(end_capture(), cudaErrorStreamCaptureInvalidated);
  }
}

TEST_F(Streams, ARelaxedThreadMayAllocateButMustStillJoin) {
  EXPECT_EQ(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);
  EXPECT_OK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  void* memory = nullptr;
  EXPECT_OK(cudaThreadExchangeStreamCaptureMode(&mode));
  EXPECT_OK(cudaMalloc(&memory, 8));
  EXPECT_OK(cudaThreadExchangeStreamCaptureMode(&mode));
  order(a, b);
  note(b, 1);
  EXPECT_EQ(end_capture(), cudaErrorStreamCaptureUnjoined);
  EXPECT_OK(cudaFree(memory));
}

}  // namespace
}  // namespace heddle::test
