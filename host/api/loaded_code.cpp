#include "host/api/loaded_code.hpp"

#include "runtime/cuda/driver.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/resources.hpp"

namespace heddle::host {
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

void write_state(CUmodule module, const abi::State& state) {
  write_block(runtime::driver().ModuleGetGlobal, module, state);
}

void write_state(CUlibrary library, const abi::State& state) {
  write_block(runtime::driver().LibraryGetGlobal, library, state);
}

}  // namespace heddle::host
