// How the job's state reaches device code: linked in, or loaded by the program as a module or library.
#include <heddle/nvshmem.h>

#include "host/api/boundary.hpp"
#include "host/api/loaded_code.hpp"
#include "runtime/cuda/state_blocks.hpp"

using namespace heddle;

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
  return host::status_of(__func__, [&] { host::write_state(module, runtime::ensure_session().state()); });
}

int nvshmemx_culibrary_init(CUlibrary library) {
  return host::status_of(__func__, [&] { host::write_state(library, runtime::ensure_session().state()); });
}

int nvshmemx_cumodule_finalize(CUmodule module) {
  return host::status_of(__func__, [&] { host::write_state(module, {}); });
}

int nvshmemx_culibrary_finalize(CUlibrary library) {
  return host::status_of(__func__, [&] { host::write_state(library, {}); });
}
