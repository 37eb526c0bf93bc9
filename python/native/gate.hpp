// How Python's threads enter the library: one at a time, without the GIL, and so that Ctrl-C ends a wait.
#pragma once

#include <cuda_runtime_api.h>
#include <nanobind/nanobind.h>

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>

namespace heddle::python {

namespace nb = nanobind;

/// In the emulator. Its arrays are on DLPack's CPU device, and every call waits for its kernels.
inline constexpr bool kHeapIsHostMemory = HEDDLE_HEAP_IS_HOST_MEMORY != 0;

/// These throw heddle::host::Exception.
[[noreturn]] void refuse(const std::string& message);
void check(cudaError_t error, const char* call);

/// A copy that lives as long as the process, as the library wants of a call's name. Needs the GIL.
const char* keep_name(const char* name);

/// This PE's GPU, or -1 outside a job. Every entry makes it current.
int gpu();
void set_gpu(int device);

/// Makes this PE's GPU current while it lives, and then puts back one that the thread had chosen.
class GpuScope {
 public:
  GpuScope();
  ~GpuScope();
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;

 private:
  int displaced_ = -1;
};

/// For a call that returns soon. While it lives the caller has the library, and not the GIL.
class Entry {
 public:
  Entry();

 private:
  nb::gil_scoped_release without_gil_;
  std::unique_lock<std::timed_mutex> library_;
  GpuScope gpu_;
};

/// Calls `is_done`, which may wait a few milliseconds, until it holds or a signal handler raises.
/// The caller has released the GIL.
void poll(const std::function<bool()>& is_done);

enum class Needs : uint8_t { library, cuda_alone };
void run_aside(std::function<void()> body, Needs needs);

/// For a call that waits for other PEs or for kernels. It runs on a thread of its own, which Ctrl-C leaves
/// behind, so `body` owns all that it uses. If it had the library, no later call may enter.
template <class Body>
auto interruptibly(Body body, Needs needs = Needs::library) {
  const auto task = std::make_shared<std::packaged_task<decltype(body())()>>(std::move(body));
  auto result = task->get_future();
  run_aside([task] { (*task)(); }, needs);
  return result.get();
}

/// Gives the lock only if no thread is in the library, and none has been left behind there.
std::unique_lock<std::timed_mutex> enter_if_idle();

}  // namespace heddle::python
