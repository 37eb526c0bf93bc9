// The C boundary. Every public host call runs its body through one of these, passing its own name:
//
//   int nvshmem_x(...)  { return host::status_of(__func__, [&] { runtime::ensure_session()...; }); }
//   void nvshmem_y(...) { host::or_end_job(__func__, [&] { ... }); }
//
// The body's errors need not name the call or the PE; both are added here.
#pragma once

#include <optional>

#include "runtime/cuda/context_scope.hpp"
#include "runtime/lifecycle.hpp"

namespace heddle::host {

/// Opens an NVTX range, records the call for stall reports and the trace, and makes the session's context
/// current.
class CallScope {
 public:
  /// `call` must outlive the job: a literal or `__func__`.
  explicit CallScope(const char* call);
  ~CallScope();
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

 private:
  std::optional<runtime::ContextScope> context_;
};

// These three are called inside a catch block, and deal with the exception in flight.
int report_status(const char* call) noexcept;
[[noreturn]] void report_and_end_job(const char* call) noexcept;
[[noreturn]] void rethrow_for_user(const char* call);

/// For calls that return a status: 0, or an NVSHMEMX_ERROR_* code after printing the error.
/// Disagreement between PEs and the loss of a PE end the job instead.
template <class Body>
int status_of(const char* call, Body&& body) noexcept {
  try {
    const CallScope scope(call);
    body();
    return 0;
  } catch (...) {
    return report_status(call);
  }
}

/// For calls that have no status to return: gives the body's result, or prints the error and ends the job.
template <class Body>
decltype(auto) or_end_job(const char* call, Body&& body) noexcept {
  try {
    const CallScope scope(call);
    return body();
  } catch (...) {
    report_and_end_job(call);
  }
}

/// For calls that give something back. A forked child runs them as it exits, and has nothing to give back.
template <class Body>
void release(const char* call, Body&& body) noexcept {
  if (!runtime::is_forked_child()) or_end_job(call, body);
}

/// For the C++ API: gives the body's result, or throws heddle::host::Exception.
template <class Body>
decltype(auto) or_throw(const char* call, Body&& body) {
  try {
    const CallScope scope(call);
    return body();
  } catch (...) {
    rethrow_for_user(call);
  }
}

}  // namespace heddle::host
