// A thread that reads what kernels and stream calls have traced, and hands it to the job's trace.
#pragma once

#include "runtime/session.hpp"

namespace heddle::host {

/// For init and finalize. Both do nothing unless the job is traced.
void start_reading_gpu_log(runtime::Session& session);
void stop_reading_gpu_log() noexcept;

/// The number by which a stream call's events name `call`, which lives as long as the process.
uint16_t number_for_trace(const char* call);

}  // namespace heddle::host
