#define HEDDLE_STATE_BY_ARGUMENT

#include <heddle/core/trace.cuh>

#include "host/kernels/check_cuda.hpp"
#include "host/trace/stamp_kernels.hpp"

namespace heddle::host {
namespace {

__global__ void stamp(const __grid_constant__ abi::State state, abi::TraceEvent event,
                      const abi::Call* record) {
  if (record != nullptr) abi::describe(event, *record);
  detail::write_trace(state, detail::take_trace_place(state), event);
}

__global__ void read_clock(uint64_t* time) { instr::store_relaxed(time, instr::nanoseconds()); }

template <class... Parameters>
void launch_one_thread(void (*kernel)(Parameters...), cudaStream_t stream, Parameters... arguments) {
  const cudaLaunchConfig_t config{1, 1, 0, stream, nullptr, 0};
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel of the trace");
}

}  // namespace

void load_stamp_kernels() {
  load_kernel(stamp);
  load_kernel(read_clock);
}

void launch_stamp(const abi::State& state, const abi::TraceEvent& event, const abi::Call* record,
                  cudaStream_t stream) {
  launch_one_thread(stamp, stream, state, event, record);
}

void launch_clock_reading(uint64_t* time, cudaStream_t stream) {
  launch_one_thread(read_clock, stream, time);
}

}  // namespace heddle::host
