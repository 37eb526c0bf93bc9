#include "emulator/cudart/capture.hpp"

#include <utility>

namespace heddle::emulator {
namespace {

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;
unsigned long long captures_begun = 0;

bool forbids_unsafe_calls(const Capture& capture) {
  if (thread_mode == cudaStreamCaptureModeRelaxed || capture.mode == cudaStreamCaptureModeRelaxed)
    return false;
  return capture.thread == std::this_thread::get_id() ||
         (thread_mode == cudaStreamCaptureModeGlobal && capture.mode == cudaStreamCaptureModeGlobal);
}

void add_branch(Stream& stream, const std::shared_ptr<Capture>& capture) {
  stream.capture_branch = capture->graph.branches.size();
  capture->graph.branches.emplace_back();
  stream.captured = {.capture = capture, .steps = std::vector<size_t>(stream.capture_branch + 1)};
}

}  // namespace

void spoil(Capture& capture, cudaError_t error) {
  capture.invalidated = true;
  throw Refusal{error};
}

void submit(Stream& stream, Work work) {
  CapturePoint& point = stream.captured;
  if (!point.capture) {
    enqueue(stream, std::move(work));
    return;
  }
  require(!point.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  point.capture->graph.branches[stream.capture_branch].push_back({std::move(work), point.steps});
  ++point.steps[stream.capture_branch];
}

void follow(Stream& stream, const CapturePoint& point) {
  require(!point.capture->ended);
  require(!point.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  if (stream.legacy) spoil(*point.capture, cudaErrorStreamCaptureImplicit);
  if (!stream.captured.capture) add_branch(stream, point.capture);
  if (stream.captured.capture != point.capture) spoil(*stream.captured.capture, cudaErrorStreamCaptureMerge);

  std::vector<size_t>& steps = stream.captured.steps;
  steps.resize(point.capture->graph.branches.size());
  for (size_t branch = 0; branch < point.steps.size(); ++branch) {
    steps[branch] = std::max(steps[branch], point.steps[branch]);
  }
}

void begin_capture(Stream& stream, cudaStreamCaptureMode mode) {
  require(!stream.legacy, cudaErrorStreamCaptureUnsupported);
  require(!stream.captured.capture, cudaErrorIllegalState);
  add_branch(stream,
             std::make_shared<Capture>(Capture{
                 .graph = {}, .mode = mode, .thread = std::this_thread::get_id(), .id = ++captures_begun}));
}

Graph end_capture(Stream& stream) {
  require(stream.captured.capture != nullptr, cudaErrorIllegalState);
  auto [capture, steps] = stream.captured;
  if (stream.capture_branch != 0) spoil(*capture, cudaErrorStreamCaptureUnmatched);
  require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id(),
          cudaErrorStreamCaptureWrongThread);
  capture->ended = true;
  for (const auto& [handle, other] : all_streams()) {
    if (other->captured.capture == capture) other->captured = {};
  }

  Graph graph = std::move(capture->graph);
  require(!capture->invalidated, cudaErrorStreamCaptureInvalidated);
  steps.resize(graph.branches.size());
  for (size_t branch = 0; branch < steps.size(); ++branch) {
    require(steps[branch] == graph.branches[branch].size(), cudaErrorStreamCaptureUnjoined);
  }
  return graph;
}

cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode) {
  return std::exchange(thread_mode, mode);
}

Stream& usable_stream(cudaStream_t handle) {
  Stream& stream = find_stream(handle);
  if (!stream.legacy) return stream;
  for (const auto& [other_handle, other] : all_streams()) {
    if (other->captured.capture && implicitly_ordered(stream, *other)) {
      spoil(*other->captured.capture, cudaErrorStreamCaptureImplicit);
    }
  }
  return stream;
}

void refuse_during_capture() {
  for (const auto& [handle, stream] : all_streams()) {
    Capture* capture = stream->captured.capture.get();
    if (capture != nullptr && forbids_unsafe_calls(*capture))
      spoil(*capture, cudaErrorStreamCaptureUnsupported);
  }
}

void synchronize_device(Lock& lock) {
  const int device = active_device();
  for (const auto& [handle, stream] : all_streams()) {
    if (stream->device == device && stream->captured.capture) {
      spoil(*stream->captured.capture, cudaErrorStreamCaptureUnsupported);
    }
  }
  wait_for(lock, device_backlog(device));
}

}  // namespace heddle::emulator
