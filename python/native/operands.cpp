#include "python/native/operands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <thread>

#include "python/native/gate.hpp"

namespace heddle::python {
namespace {

bool is_pageable(const Array& array) {
  if (array.device != kHost || array.size == 0) return false;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, array.data), "cudaPointerGetAttributes");
  return attributes.type == cudaMemoryTypeUnregistered || attributes.devicePointer != array.data;
}

/// A copy of pageable memory holds up the host until its stream has come to it, so this one has no other
/// work.
cudaStream_t copy_stream() {
  static std::mutex mutex;
  static auto& of_gpu = *new std::map<int, cudaStream_t>;
  const std::lock_guard lock(mutex);
  cudaStream_t& stream = of_gpu[gpu()];
  if (stream == nullptr) stream = make_stream();
  return stream;
}

void copy_now(void* to, const void* from, size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, copy_stream()), "cudaMemcpyAsync");
  check(cudaStreamSynchronize(copy_stream()), "cudaStreamSynchronize");
}

/// A copy is aligned as its array is, up to this.
constexpr size_t kKeptAlignment = 16;

}  // namespace

cudaStream_t make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return stream;
}

char* PendingCall::Copy::gpu() const {
  return allocation + reinterpret_cast<uintptr_t>(host) % kKeptAlignment;
}

PendingCall::PendingCall(std::initializer_list<Operand> operands, cudaStream_t stream) : stream_(stream) {
  for (const Operand& operand : operands) {
    if (operand.array != nullptr) arrays_.emplace_back(*operand.array, operand.use);
  }
  std::ranges::sort(arrays_, {}, [](const auto& entry) { return entry.first.data; });
}

PendingCall::~PendingCall() {
  free_copies();
  if (launched_ == nullptr) return;
  // Nobody has waited, and the kernel may yet use the arrays that have no copy.
  if (!is_done_ && cudaEventQuery(launched_) != cudaSuccess) {
    for (auto& [array, use] : arrays_) array.owner.release();
  }
  cudaEventDestroy(launched_);
}

void PendingCall::copy_in() {
  cudaStreamCaptureStatus capture{};
  check(cudaStreamIsCapturing(stream_, &capture), "cudaStreamIsCapturing");
  if (capture != cudaStreamCaptureStatusNone)
    refuse("a call on host memory waits for its result, so it cannot be captured. Pass arrays on the GPU.");

  for (const auto& [array, use] : arrays_) {
    if (!is_pageable(array)) continue;
    if (copies_.empty() || array.data >= copies_.back().host + copies_.back().bytes)
      copies_.push_back({array.data, 0});
    Copy& copy = copies_.back();
    copy.bytes = std::max(copy.bytes, array.data - copy.host + array.bytes());
  }
  // Results are copied too, since a call may write only a part of one.
  for (Copy& copy : copies_) {
    check(cudaMallocAsync(reinterpret_cast<void**>(&copy.allocation), copy.bytes + kKeptAlignment,
                          copy_stream()),
          "cudaMallocAsync");
    copy_now(copy.gpu(), copy.host, copy.bytes);
  }
}

char* PendingCall::on_gpu(char* data) const {
  const auto copy = std::ranges::find_if(
      copies_, [&](const Copy& one) { return data >= one.host && data < one.host + one.bytes; });
  return copy == copies_.end() ? data : copy->gpu() + (data - copy->host);
}

void PendingCall::mark_launched() {
  check(cudaEventCreateWithFlags(&launched_, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  check(cudaEventRecord(launched_, stream_), "cudaEventRecord");
}

void PendingCall::free_copies() {
  // Behind a kernel that may still run. Else not on its stream, where later calls may wait for long.
  for (const Copy& copy : std::exchange(copies_, {})) {
    if (copy.allocation != nullptr)
      cudaFreeAsync(copy.allocation, launched_ != nullptr && !is_done_ ? stream_ : copy_stream());
  }
}

bool PendingCall::finish_if_ended() {
  const std::lock_guard lock(finishing_);
  if (is_done_) return true;
  const GpuScope scope;
  const cudaError_t state = cudaEventQuery(launched_);
  if (state == cudaErrorNotReady) return false;
  check(state, "waiting for the call");
  for (const auto& [array, use] : arrays_) {
    const char* const result = on_gpu(array.data);
    if (use == Use::written && result != array.data) copy_now(array.data, result, array.bytes());
  }
  is_done_ = true;
  free_copies();
  return true;
}

bool PendingCall::is_done() {
  const nb::gil_scoped_release without_gil;
  return finish_if_ended();
}

void PendingCall::wait() {
  using namespace std::chrono_literals;
  const nb::gil_scoped_release without_gil;
  const auto start = std::chrono::steady_clock::now();
  poll([&] {
    if (finish_if_ended()) return true;
    // So a wait ends at most an eighth late.
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 200us) std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 8, 5ms));
    return false;
  });
}

std::unique_ptr<PendingCall> pending_call_for(const char* call, std::initializer_list<Operand> operands,
                                              cudaStream_t stream) {
  bool host_waits = kHeapIsHostMemory;
  for (const auto& [name, array, use] : operands) {
    if (array == nullptr) continue;
    if (use == Use::written && !array->writable)
      refuse(fmt::format("{}: {} is read-only. Pass an array that can be written.", call, name));
    if (array->device != kHost && kHeapIsHostMemory)
      refuse(fmt::format("{}: {} is on a GPU, and this Heddle is built for the emulator. Pass a CPU array.",
                         call, name));
    if (array->device != kHost && array->device != gpu()) {
      refuse(fmt::format(
          "{}: {} is on GPU {}, and this PE has GPU {}. Choose the GPU before init, or pass it to init.",
          call, name, array->device, gpu()));
    }
    host_waits |= array->device == kHost;
  }
  return host_waits ? std::make_unique<PendingCall>(operands, stream) : nullptr;
}

}  // namespace heddle::python
