// How the job's state reaches device code: linked in, or loaded by the program as a module or library.
#include <heddle/nvshmem.h>

#include "host/api/boundary.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/resources.hpp"

using namespace heddle;

namespace {

/// As in registration.cuh.
constexpr const char* kBlockName = "heddle_state_block";

/// `find` is cuModuleGetGlobal or cuLibraryGetGlobal.
template <class Code>
void write_block(CUresult (*find)(CUdeviceptr*, size_t*, Code, const char*), Code code,
                 const abi::State& state) {
  CUdeviceptr address{};
  size_t bytes = 0;
  const CUresult result = find(&address, &bytes, code, kBlockName);
  if (result == CUDA_ERROR_NOT_FOUND) {
    throw Error(Status::invalid_value,
                "this code has no state block. Compile it against Heddle's headers, with NVRTC or with nvcc "
                "-DHEDDLE_LOADED_MODULE.");
  }
  runtime::check(result, "looking up the state block");
  const runtime::Gpu& gpu = runtime::ensure_session().resources().gpu;
  uint32_t protocol = 0;
  gpu.copy(&protocol, runtime::as_pointer(address), sizeof protocol);
  // The first release's block is zero until it is written.
  runtime::state_blocks::require_protocol(protocol == 0 ? 1 : protocol, "this code");
  gpu.copy(runtime::as_pointer(address), &state, sizeof state);
}

}  // namespace

void heddle_add_state_block(const abi::StateBlock* block) noexcept { runtime::state_blocks::add(block); }
void heddle_remove_state_block(const abi::StateBlock* block) noexcept {
  runtime::state_blocks::remove(block);
}

void heddle_fill_state_blocks() noexcept {
  try {
    runtime::state_blocks::fill_pending();
  } catch (...) {
    host::report_and_end_job("loading a shared object");
  }
}

int nvshmemx_cumodule_init(CUmodule module) {
  return host::status_of(__func__, [&] {
    const abi::State& state = runtime::ensure_session().state();
    write_block(runtime::driver().ModuleGetGlobal, module, state);
  });
}

int nvshmemx_culibrary_init(CUlibrary library) {
  return host::status_of(__func__, [&] {
    const abi::State& state = runtime::ensure_session().state();
    write_block(runtime::driver().LibraryGetGlobal, library, state);
  });
}

int nvshmemx_cumodule_finalize(CUmodule module) {
  return host::status_of(__func__, [&] { write_block(runtime::driver().ModuleGetGlobal, module, {}); });
}

int nvshmemx_culibrary_finalize(CUlibrary library) {
  return host::status_of(__func__, [&] { write_block(runtime::driver().LibraryGetGlobal, library, {}); });
}
