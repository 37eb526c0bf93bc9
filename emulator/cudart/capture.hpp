// Stream capture, and what it forbids. The caller holds the streams' lock.
#pragma once

#include "emulator/cudart/queue.hpp"

namespace heddle::emulator {

struct Step {
  Work work;
  std::vector<size_t> after;  // How many steps of each branch must have ended.
};

/// One branch for each stream that took part in the capture.
struct Graph {
  std::vector<std::vector<Step>> branches;
};

struct Capture {
  Graph graph;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
  unsigned long long id = 0;
  bool invalidated = false;
  bool ended = false;
};

/// Adds `work` to the stream's capture if there is one, and otherwise queues it.
void submit(Stream& stream, Work work);
/// Makes `stream` follow a captured event, drawing it into the capture if need be.
void follow(Stream& stream, const CapturePoint& point);

void begin_capture(Stream& stream, cudaStreamCaptureMode mode);
Graph end_capture(Stream& stream);
cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode);

/// `find_stream`, except that the legacy stream is refused while a blocking stream captures.
Stream& usable_stream(cudaStream_t handle);
/// For calls that wait or allocate, which the capture's mode may forbid.
void refuse_during_capture();
/// Waits for the current device's streams, none of which may be capturing.
void synchronize_device(Lock& lock);
/// Invalidates the capture, and throws.
[[noreturn]] void spoil(Capture& capture, cudaError_t error);

}  // namespace heddle::emulator
