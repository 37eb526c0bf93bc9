#include "runtime/cuda/driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/log.hpp"

namespace heddle::runtime {
namespace {

/// Apart from the table, so that a failure of cuInit can be named too.
std::atomic<PFN_cuGetErrorName_v6000> error_name;

struct Diagnosis {
  Status status;
  const char* remedy;
};

Diagnosis diagnose(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return {Status::out_of_memory, "Allocate less, make fewer teams, or run fewer PEs on this GPU."};
    case CUDA_ERROR_NO_DEVICE:
      return {Status::gpu_not_selected, "No GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES."};
    case CUDA_ERROR_NOT_SUPPORTED:
      return {Status::not_supported, "heddle-info shows what this GPU and driver offer."};
    case CUDA_ERROR_NOT_PERMITTED:
      return {Status::not_supported, "Fabric handles need an IMEX channel that this user may open."};
    case CUDA_ERROR_SYSTEM_NOT_READY:
    case CUDA_ERROR_ILLEGAL_STATE:
      return {Status::internal, "Check that the fabric manager and the IMEX daemon run."};
    case CUDA_ERROR_OPERATING_SYSTEM:
      return {Status::internal, "Check the limits on open files (ulimit -n) and locked memory (ulimit -l)."};
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
      return {Status::internal, "Do not reset the device before nvshmem_finalize."};
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
      return {
          Status::invalid_value,
          "This call waits for the whole GPU, which CUDA forbids while a graph is captured. Make it before "
          "or after the capture."};
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_LAUNCH_FAILED:
      return {Status::internal, "An earlier kernel failed. Look for its message, or run compute-sanitizer."};
    default:
      return {Status::internal, "Check the GPU and its driver with heddle-info."};
  }
}

Driver load() {
  void* library = dlopen(HEDDLE_DRIVER_LIBRARY, RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) {
    throw Error(Status::not_supported,
                fmt::format("no CUDA driver: {}. Install NVIDIA's driver, or use Heddle's emulator build.",
                            dlerror()));
  }
  const auto get_address =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  const auto find = [&](const char* name, int version) {
    void* address = nullptr;
    CUdriverProcAddressQueryResult found{};
    if (get_address != nullptr)
      get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);
    return address;
  };
  const auto require = [&](const char* name, int version) {
    if (void* address = find(name, version)) return address;
    throw Error(Status::not_supported,
                fmt::format("the CUDA driver lacks {}. Install a newer driver.", name));
  };

  Driver table;
#define HEDDLE_RESOLVE(name, version) \
  table.name = reinterpret_cast<decltype(table.name)>(require("cu" #name, version));
  HEDDLE_DRIVER_CALLS(HEDDLE_RESOLVE)
#undef HEDDLE_RESOLVE
  error_name = table.GetErrorName;
  check(table.Init(0), "cuInit");
  check(table.DriverGetVersion(&table.version), "cuDriverGetVersion");
  if (table.version < kEndpointDriverVersion) return table;

  table.has_endpoints = true;
#define HEDDLE_RESOLVE(name)                                                                         \
  table.LogicalEndpoint##name =                                                                      \
      reinterpret_cast<endpoint_api::name>(find("cuLogicalEndpoint" #name, kEndpointDriverVersion)); \
  table.has_endpoints &= table.LogicalEndpoint##name != nullptr;
  HEDDLE_ENDPOINT_CALLS(HEDDLE_RESOLVE)
#undef HEDDLE_RESOLVE
  return table;
}

}  // namespace

const Driver& driver() {
  static const Driver table = load();
  return table;
}

void require_imex_channel() {
  glob_t found{};
  ::glob(HEDDLE_IMEX_CHANNELS, GLOB_NOSORT, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): has no tilde
  const bool has_one = std::any_of(found.gl_pathv, found.gl_pathv + found.gl_pathc,
                                   [](const char* channel) { return ::access(channel, R_OK) == 0; });
  ::globfree(&found);
  if (!has_one)
    throw Error(Status::not_supported, "this user may open no IMEX channel (" HEDDLE_IMEX_CHANNELS ").");
}

std::string describe(CUresult result) {
  const char* name = nullptr;
  const auto get_name = error_name.load();
  if (get_name != nullptr && get_name(result, &name) == CUDA_SUCCESS) return name;
  return fmt::format("CUDA error {}", static_cast<int>(result));
}

std::string name_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const Diagnosis diagnosis = diagnose(result);
  throw Error(diagnosis.status,
              fmt::format("{} failed with {}. {}", call, describe(result), diagnosis.remedy));
}

void warn_on_failure(CUresult result, const char* call) noexcept {
  // At process exit the driver may be gone already, and has then freed everything itself.
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED) return;
  log::warning(fmt::format("{} failed with {} during clean-up.", call, describe(result)));
}

}  // namespace heddle::runtime
