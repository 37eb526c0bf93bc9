#include "python/native/gate.hpp"

#include <fmt/core.h>
#include <heddle/nvshmem/constants.h>

#include <atomic>
#include <heddle/host.hpp>
#include <heddle/host/bindings.hpp>
#include <set>
#include <thread>

namespace heddle::python {
namespace {

using namespace std::chrono_literals;

constexpr auto kSignalPeriod = 20ms;

std::timed_mutex library_mutex;
std::atomic<bool> was_interrupted{false};
std::atomic<int> chosen_gpu{-1};

/// Without the GIL.
std::unique_lock<std::timed_mutex> lock_library() {
  std::unique_lock lock(library_mutex, std::try_to_lock);
  if (!lock) poll([&] { return was_interrupted || lock.try_lock_for(kSignalPeriod); });
  if (was_interrupted) {
    throw host::Exception(
        NVSHMEMX_ERROR_INTERNAL,
        "an earlier collective call was interrupted, so this PE is out of step with the others. "
        "End the process.");
  }
  return lock;
}

}  // namespace

void refuse(const std::string& message) { throw host::Exception(NVSHMEMX_ERROR_INVALID_VALUE, message); }

void check(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  cudaGetLastError();
  throw host::Exception(
      error == cudaErrorMemoryAllocation ? NVSHMEMX_ERROR_OUT_OF_MEMORY : NVSHMEMX_ERROR_INTERNAL,
      fmt::format("{} failed: {}.", call, cudaGetErrorString(error)));
}

const char* keep_name(const char* name) {
  static auto& names = *new std::set<std::string, std::less<>>;
  const auto found = names.find(std::string_view(name));
  return (found != names.end() ? found : names.emplace(name).first)->c_str();
}

int gpu() { return chosen_gpu; }
void set_gpu(int device) { chosen_gpu = device; }

GpuScope::GpuScope() {
  const int wanted = gpu();
  if (wanted < 0) return;
  int current = -1;
  if (detail::bindings::has_chosen_gpu()) check(cudaGetDevice(&current), "cudaGetDevice");
  if (current == wanted) return;
  check(cudaSetDevice(wanted), "cudaSetDevice");
  displaced_ = current;
}

GpuScope::~GpuScope() {
  if (displaced_ >= 0) cudaSetDevice(displaced_);
}

Entry::Entry() : library_(lock_library()) {}

void poll(const std::function<bool()>& is_done) {
  for (auto checked = std::chrono::steady_clock::now(); !is_done();) {
    if (std::chrono::steady_clock::now() - checked < kSignalPeriod) continue;
    const nb::gil_scoped_acquire with_gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    checked = std::chrono::steady_clock::now();
  }
}

void run_aside(std::function<void()> body, Needs needs) {
  const nb::gil_scoped_release without_gil;
  const auto library = needs == Needs::library ? lock_library() : std::unique_lock<std::timed_mutex>();
  std::packaged_task<void()> task([body = std::move(body)] {
    const GpuScope scope;
    body();
  });
  std::future<void> done = task.get_future();
  std::thread thread(std::move(task));
  try {
    poll([&] { return done.wait_for(kSignalPeriod) == std::future_status::ready; });
  } catch (const nb::python_error&) {
    if (library) was_interrupted = true;
    thread.detach();
    throw;
  }
  thread.join();
  done.get();
}

std::unique_lock<std::timed_mutex> enter_if_idle() {
  std::unique_lock lock(library_mutex, std::try_to_lock);
  if (lock && was_interrupted) lock.unlock();
  return lock;
}

}  // namespace heddle::python
