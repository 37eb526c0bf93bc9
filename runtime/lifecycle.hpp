// Init and finalize: the process's one job and one session, counted by reference.
#pragma once

#include <functional>
#include <string_view>

#include "bootstrap/options.hpp"
#include "runtime/diagnosis/host_activity.hpp"
#include "runtime/session.hpp"

namespace heddle::runtime {

namespace trace {
class Trace;
}

/// Needs no init, so it reads the settings for its socket itself.
bootstrap::UniqueId make_unique_id();

/// Collective. Joins the job, and makes the session too if every PE has chosen its GPU. Calls after the
/// first only count, and must not name another rank or size. A failure leaves things as they were; one that
/// all PEs share is printed here, once. `choose_gpu` runs once the PEs have met, so that all learn of its
/// failure.
void initialize(
    const bootstrap::Options& options, const SessionHooks& hooks,
    const std::function<void()>& choose_gpu = [] {});
/// The call that matches the first `initialize` is collective, and waits for this PE's kernels.
void finalize();
/// Whether the next `finalize` is that call.
bool is_last_reference();
/// Whether this process is a fork of a PE. It has the PE's objects, but neither its threads nor its GPU.
bool is_forked_child();

/// Throws before init and after finalize.
Job& job();
Job* job_if_joined();
/// Null unless there is a job, and it is traced.
trace::Trace* current_trace();

/// Gives the session, and makes it first if init put that off because some PE had not chosen its GPU.
/// That is collective: it waits for all PEs, and takes the current GPU. Throws before init and after
/// finalize.
Session& ensure_session();
/// Null unless init has finished. Never waits.
Session* session_if_ready();

diagnosis::HostActivity& host_activity();

/// Prints `message` and ends every PE of the job, or just this process if it has no job.
[[noreturn]] void end_job(int status, std::string_view message);

}  // namespace heddle::runtime
