// The library's half of nvshmemx_collective_launch; the launch itself is inline in the caller.
#include <fmt/core.h>
#include <heddle/nvshmem/library.h>

#include <mutex>

#include "base/error.hpp"
#include "base/log.hpp"
#include "host/api/boundary.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/resources.hpp"

namespace heddle::host {
namespace {

constexpr const char* kNoRoom =
    "not even one block of this kernel fits on the GPU. Use fewer threads or less shared memory.";

[[noreturn]] void refuse(const std::string& message) {
  throw Error(Status::collective_launch_failed, message);
}

/// A stream of a green context has only some of the PE's.
int multiprocessors_of(cudaStream_t stream, int all) {
  CUgreenCtx context = nullptr;
  HEDDLE_CU(StreamGetGreenCtx, stream, &context);
  if (context == nullptr) return all;
  CUdevResource resource{};
  HEDDLE_CU(GreenCtxGetDevResource, context, &resource, CU_DEV_RESOURCE_TYPE_SM);
  return std::min(all, static_cast<int>(resource.sm.smCount));
}

int fit_grid(const char* call, cudaStream_t stream, int per_multiprocessor, unsigned long long asked) {
  const runtime::JobLayout& layout = runtime::ensure_session().resources().layout;
  const int multiprocessors = multiprocessors_of(stream, layout.own_multiprocessors);
  const int fitting = per_multiprocessor * multiprocessors;
  const int resident = runtime::resident_blocks(per_multiprocessor, multiprocessors, layout.own_gpu_load);
  if (asked > static_cast<unsigned long long>(fitting)) {
    if (fitting == 0) refuse(kNoRoom);
    refuse(fmt::format(
        "a grid of {} blocks is too large to be resident: this GPU holds {} blocks of the kernel at once. "
        "Launch fewer; nvshmemx_collective_launch_query_gridsize gives the limit.",
        asked, resident));
  }
  // Not refused: it is resident unless the other PEs fill their shares too.
  static std::once_flag warned;
  if (asked > static_cast<unsigned long long>(resident)) {
    std::call_once(warned, [&] {
      log::warning(
          fmt::format("{}: a grid of {} blocks may not be resident together with those of the PEs that share "
                      "this GPU, and "
                      "then hangs if they wait for each other. Launch at most {}, as "
                      "nvshmemx_collective_launch_query_gridsize says.",
                      call, asked, resident));
    });
  }
  return resident;
}

}  // namespace
}  // namespace heddle::host

using heddle::host::status_of;

int heddle_prepare_launch(const char* call) {
  return status_of(call, [] { heddle::runtime::ensure_session(); });
}

int heddle_fit_grid(const char* call, cudaStream_t stream, int per_multiprocessor, unsigned long long asked,
                    int* blocks) {
  return status_of(call, [&] { *blocks = heddle::host::fit_grid(call, stream, per_multiprocessor, asked); });
}

int heddle_refuse_launch(const char* call, cudaError_t error) {
  return status_of(call, [&] {
    if (error == cudaErrorCooperativeLaunchTooLarge) heddle::host::refuse(heddle::host::kNoRoom);
    heddle::host::refuse(fmt::format(
        "CUDA refused the kernel: {} ({}). Check the kernel, its block size and its shared memory.",
        cudaGetErrorString(error), cudaGetErrorName(error)));
  });
}
