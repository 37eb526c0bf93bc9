// Init and finalize: the process's one job and one session, counted by reference.
#pragma once

#include <string_view>

#include "bootstrap/options.hpp"

namespace heddle::runtime {

class Job;

/// Collective. Joins the job, and makes the session too if every PE has chosen its GPU. Calls after the
/// first only count. A failure leaves things as they were; one that all PEs share is printed here, once.
void initialize(const bootstrap::Options& options);
/// The call that matches the first `initialize` is collective, and waits for this PE's kernels.
void finalize();

/// Throws before init and after finalize.
Job& job();
Job* job_if_joined();

/// Prints `message` and ends every PE of the job, or just this process if it has no job.
[[noreturn]] void end_job(int status, std::string_view message);

}  // namespace heddle::runtime
