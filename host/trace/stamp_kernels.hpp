// The kernels of one thread that note the GPU's time for the trace.
#pragma once

#include <cuda_runtime_api.h>

#include <heddle/abi/trace.hpp>

namespace heddle::host {

void load_stamp_kernels();

/// Adds `event` to the log. `record`, unless it is null, is the collective that has just run.
void launch_stamp(const abi::State& state, const abi::TraceEvent& event, const abi::Call* record,
                  cudaStream_t stream);
/// Stores the time in pinned memory.
void launch_clock_reading(uint64_t* time, cudaStream_t stream);

}  // namespace heddle::host
