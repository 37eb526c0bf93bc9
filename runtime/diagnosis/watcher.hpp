// Turns what kernels report, and waits that last too long, into one message for the job.
#pragma once

#include <chrono>
#include <heddle/abi/reports.hpp>
#include <heddle/abi/state.hpp>
#include <memory>
#include <span>

struct CUctx_st;
struct CUstream_st;

namespace heddle::bootstrap {
class ControlPlane;
}

namespace heddle::runtime::diagnosis {

struct Limits {
  std::chrono::milliseconds stall_report;  ///< HEDDLE_STALL_REPORT; zero: never
  std::chrono::milliseconds timeout;       ///< HEDDLE_TIMEOUT; zero: never
};

/// Works on the control plane's monitor thread, and takes its tick and end callbacks. The control plane
/// outlives it.
class Watcher {
 public:
  Watcher(bootstrap::ControlPlane& control, Limits limits);
  ~Watcher();
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// From now on kernels may run, in `context`. `reports` is the host's address of `state.reports`.
  void attach(const abi::State& state, abi::Reports& reports, CUctx_st* context);
  /// No kernel runs any more, and the device's memory is about to go. Harmless without `attach`.
  void detach();

  /// `members` are world PEs, in team order.
  void add_team(int handle, std::span<const int> members);
  void remove_team(int handle);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

// Where the host is, for stall reports. `name` lives as long as the process.
void enter_host_call(const char* name) noexcept;
void leave_host_call() noexcept;
/// The host has waited this long for an answer from `pe` over the network. A wait of zero has ended.
void note_network_wait(int pe, std::chrono::milliseconds waited) noexcept;

/// Whether kernels have been told to stop because the job ends. CUDA errors from then on only follow from
/// that.
bool job_is_ending() noexcept;
/// The calling thread of the program is about to end the job, and will launch nothing more.
void note_program_stopped() noexcept;
/// `launch` enqueues a kernel that fails an assert. The host library has it, since the runtime has no
/// kernels.
void set_closing_kernel(void (*launch)(CUstream_st*)) noexcept;

}  // namespace heddle::runtime::diagnosis
