#include "runtime/diagnosis/device_probe.hpp"

#include <thread>

#include "runtime/cuda/driver.hpp"

namespace heddle::runtime::diagnosis {
namespace {

/// Unlike std::async's, the future does not wait for the thread when it is dropped.
template <class Work>
auto in_context(CUcontext context, Work work) {
  std::packaged_task<decltype(work())()> task([=] {
    // The program may be capturing a graph, which these calls must not disturb.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver().CtxSetCurrent(context);
    driver().ThreadExchangeStreamCaptureMode(&mode);
    return work();
  });
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

std::optional<std::vector<LastCall>> copy_last_calls(const abi::TeamState* table, int teams, bool drain) {
  if (drain && driver().CtxSynchronize() != CUDA_SUCCESS) return std::nullopt;
  std::vector<abi::TeamState> states(static_cast<size_t>(teams));
  CUstream stream = nullptr;
  if (driver().StreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) return std::nullopt;
  const bool copied =
      driver().MemcpyAsync(reinterpret_cast<CUdeviceptr>(states.data()), reinterpret_cast<CUdeviceptr>(table),
                           states.size() * sizeof(abi::TeamState), stream) == CUDA_SUCCESS &&
      driver().StreamSynchronize(stream) == CUDA_SUCCESS;
  driver().StreamDestroy(stream);
  if (!copied) return std::nullopt;
  std::vector<LastCall> calls;
  for (int team = 0; team < teams; ++team) {
    const abi::TeamState& state = states[static_cast<size_t>(team)];
    if (state.size != 0 && state.last_call.kind != abi::Kind::none) {
      calls.push_back({team, state.last_call});
    }
  }
  return calls;
}

}  // namespace

LastCalls read_last_calls(CUcontext context, const abi::TeamState* table, int teams, bool drain) {
  return in_context(context, [=] { return copy_last_calls(table, teams, drain); });
}

GpuState await_kernels(CUcontext context, std::chrono::milliseconds limit) {
  auto result = in_context(context, [] { return driver().CtxSynchronize(); });
  if (result.wait_for(limit) != std::future_status::ready) return GpuState::busy;
  const CUresult status = result.get();
  // While the program captures a graph the wait is refused, and tells nothing.
  if (status == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) return GpuState::busy;
  return status == CUDA_SUCCESS ? GpuState::idle : GpuState::failed;
}

std::future<void> run_aside(CUcontext context, void (*launch)(CUstream)) {
  return in_context(context, [=] {
    CUstream stream = nullptr;
    if (driver().StreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) return;
    launch(stream);
    driver().StreamSynchronize(stream);
  });
}

}  // namespace heddle::runtime::diagnosis
