#include "host/api/initialize.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "host/api/one_sided.hpp"
#include "host/fused/experts.hpp"
#include "host/fused/norm.hpp"
#include "host/kernels/closing_kernel.hpp"
#include "host/kernels/one_sided_kernels.hpp"
#include "host/kernels/pair_kernel.hpp"
#include "host/streams/collectives.hpp"
#include "host/streams/order.hpp"
#include "host/trace/gpu_log.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"

namespace heddle::host {
namespace {

/// Loading a kernel or pinning memory can wait for running kernels, and those may be waiting for the very
/// call that needs it. So both are done at init.
void start_session(runtime::Session& session) {
  load_closing_kernel();
  session.resources().job.watcher().set_closing_kernel(launch_closing_kernel);
  allocate_scratch();
  load_collective_kernels();
  load_one_sided_kernels();
  load_pair_kernel();
  load_norm_kernels();
  load_expert_kernels();
  start_reading_gpu_log(session);
}

void choose_gpu(int gpu) {
  const cudaError_t error = cudaSetDevice(gpu);
  if (error == cudaSuccess) return;
  cudaGetLastError();
  throw Error(
      Status::gpu_not_selected,
      fmt::format(
          "args.cuda_device_id is {}, which CUDA refuses: {}. Pass one of this process's GPUs, or -1.", gpu,
          cudaGetErrorString(error)));
}

void stop_session() noexcept {
  stop_reading_gpu_log();
  forget_stream_calls();
  free_scratch();
}

}  // namespace

void initialize(const bootstrap::Options& options, std::optional<int> gpu) {
  runtime::initialize(options, {.start = start_session, .stop = stop_session}, [&] {
    if (gpu) choose_gpu(*gpu);
  });
}

}  // namespace heddle::host
