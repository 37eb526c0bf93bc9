#include "runtime/cuda/state_blocks.hpp"

#include <dlfcn.h>
#include <driver_types.h>
#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/log.hpp"
#include "runtime/cuda/context_scope.hpp"
#include "runtime/cuda/driver.hpp"

namespace heddle::runtime::state_blocks {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<const abi::StateBlock*, bool> filled;
  std::atomic<bool> pending = false;
  abi::State state{};
  CUcontext context = nullptr;  ///< null outside init and finalize
  CUstream stream = nullptr;
};

/// Never destroyed, since binaries are unloaded in any order.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

std::string binary_of(const abi::StateBlock* block) {
  Dl_info info{};
  return dladdr(block, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "the program";
}

/// False if the block must be tried again later.
bool upload(const Registry& all, const abi::StateBlock* block) {
  require_protocol(block->protocol, binary_of(block));
  switch (const int error = block->upload(&all.state, all.stream)) {
    case cudaSuccess:
      return true;
    case cudaErrorInvalidSymbol:  // with -rdc, its binary may be only half loaded
      return false;
    case cudaErrorNoKernelImageForDevice:  // harmless unless it launches a kernel, which then fails by itself
      log::info(fmt::format("a file in {} has no code for this GPU.", binary_of(block)));
      return true;
    default:
      throw Error(
          Status::internal,
          fmt::format("cudaMemcpyToSymbolAsync failed with {} for the state block of {}. Check that it was "
                      "built for this GPU and driver.",
                      describe(static_cast<CUresult>(error)), binary_of(block)));
  }
}

void fill(Registry& all) {
  all.pending = false;
  for (auto& [block, filled] : all.filled) {
    if (!filled) filled = upload(all, block);
    if (!filled) all.pending = true;
  }
  HEDDLE_CU(StreamSynchronize, all.stream);
}

void clear(Registry& all) {
  all.state = {};
  for (auto& [block, filled] : all.filled) {
    // A failure means that the CUDA runtime or the context is gone, and the block with it.
    if (filled) block->upload(&all.state, all.stream);
    filled = false;
  }
  HEDDLE_CU_UNDO(StreamSynchronize, all.stream);
  all.context = nullptr;
  all.pending = false;
}

}  // namespace

void require_protocol(uint32_t protocol, const std::string& code) {
  if (protocol == abi::kProtocol) return;
  // The first release had no number, and put the sizes of its structs here.
  constexpr uint32_t kLargestNumber = 0xffff;
  throw Error(
      Status::not_supported,
      fmt::format("{} was built against another version of Heddle: it speaks protocol {}, and this library "
                  "protocol {}. Rebuild it, all of its object files included.",
                  code, protocol > kLargestNumber ? 1 : protocol, abi::kProtocol));
}

void add(const abi::StateBlock* block) {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  all.filled.emplace(block, false);
  all.pending = all.context != nullptr;
}

void remove(const abi::StateBlock* block) {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  all.filled.erase(block);
}

void fill_pending() {
  Registry& all = registry();
  if (!all.pending) return;
  const std::lock_guard lock(all.mutex);
  if (all.context == nullptr) return;
  const ContextScope scope(all.context);
  fill(all);
}

Publication::Publication(const abi::State& state, CUcontext context, CUstream stream) {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  all.state = state;
  all.context = context;
  all.stream = stream;
  try {
    fill(all);
  } catch (const Error&) {
    clear(all);
    throw;
  }
}

Publication::~Publication() {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  clear(all);
}

}  // namespace heddle::runtime::state_blocks
