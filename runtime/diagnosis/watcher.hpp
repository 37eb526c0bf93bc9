// Turns what kernels report, and waits that last too long, into one message for the job.
#pragma once

#include <chrono>
#include <heddle/abi/reports.hpp>
#include <heddle/abi/state.hpp>
#include <memory>
#include <span>

#include "runtime/diagnosis/snapshot.hpp"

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

/// Works on the control plane's monitor thread, and takes its tick and end callbacks.
/// `control` and `host` outlive it.
class Watcher {
 public:
  Watcher(bootstrap::ControlPlane& control, HostActivity& host, Limits limits);
  ~Watcher();
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// From now on kernels may run, in `context`. `reports` is the host's address of `state.reports`.
  void attach(const abi::State& state, abi::Reports& reports, CUctx_st* context);
  /// No kernel runs any more, and the device's memory is about to go. Harmless without `attach`.
  void detach();
  /// `launch` enqueues a kernel that fails an assert, to close the context when the job ends.
  void set_closing_kernel(void (*launch)(CUstream_st*));

  /// `members` are world PEs, in team order.
  void add_team(int handle, std::span<const int> members);
  void remove_team(int handle);

  /// Where this PE stands.
  [[nodiscard]] Snapshot snapshot() const;

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace heddle::runtime::diagnosis
