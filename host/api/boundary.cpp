#include "host/api/boundary.hpp"

#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>

#include <heddle/host.hpp>

#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"
#include "runtime/trace/trace.hpp"
#include "runtime/unwinding.hpp"

namespace heddle::host {
namespace {

nvtxDomainHandle_t nvtx_domain() {
  static const auto domain = nvtxDomainCreateA("Heddle");
  return domain;
}

/// The exception in flight.
struct Caught {
  Status status = Status::internal;
  std::string message;
  bool speaks = true;  ///< false if another PE prints it, or this one has

  explicit Caught(const char* call) : message(fmt::format("{}: ", call)) {
    try {
      throw;
    } catch (const SharedError& error) {
      status = error.status();
      speaks = error.speaks();
      message += speaks ? error.what() : fmt::format("on PE {}, {}", error.origin(), error.what());
    } catch (const Error& error) {
      status = error.status();
      message += error.what();
    } catch (const std::bad_alloc&) {
      status = Status::out_of_memory;
      message += "the host is out of memory.";
    } catch (const std::exception& error) {
      message += error.what();
    }
  }
};

}  // namespace

CallScope::CallScope(const char* call) {
  if (runtime::is_forked_child())
    throw Error(Status::invalid_value, "called in a forked child, which is no PE. Call it in the parent.");
  runtime::unwinding::finish_leaving();
  if (const runtime::Session* session = runtime::session_if_ready()) {
    session->resources().gpu.require_not_reset();
    context_.emplace(session->resources().gpu.context());
    runtime::state_blocks::fill_pending();
  }
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = call;
  nvtxDomainRangePushEx(nvtx_domain(), &range);
  runtime::host_activity().enter_call(call);
  if (runtime::trace::Trace* trace = runtime::current_trace()) trace->recorder().enter_call(call);
}

CallScope::~CallScope() {
  if (runtime::trace::Trace* trace = runtime::current_trace()) trace->recorder().leave_call();
  runtime::host_activity().leave_call();
  nvtxDomainRangePop(nvtx_domain());
}

int report_status(const char* call) noexcept {
  const Caught caught(call);
  // A failed init has left its job already, and returns this status like any other.
  const bool pes_disagree = caught.status == Status::symmetry && runtime::job_if_joined() != nullptr;
  if (pes_disagree || runtime::host_activity().job_is_ending) report_and_end_job(call);
  if (caught.speaks) log::error(caught.message);
  return static_cast<int>(caught.status);
}

void report_and_end_job(const char* call) noexcept {
  const Caught caught(call);
  // A job prints one such message, whichever PE gives it. Without a job, a shared error has been printed.
  runtime::end_job(EXIT_FAILURE, caught.speaks || runtime::job_if_joined() != nullptr ? caught.message : "");
}

void rethrow_for_user(const char* call) {
  if (runtime::host_activity().job_is_ending) report_and_end_job(call);
  const Caught caught(call);
  throw Exception(static_cast<int>(caught.status), caught.message);
}

}  // namespace heddle::host
