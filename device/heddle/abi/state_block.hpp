// How a translation unit's constant copy of abi::State makes itself known to the library.
#pragma once

#include <heddle/abi/state.hpp>

namespace heddle::abi {

struct StateBlock {
  uint32_t protocol;  ///< kProtocol. It stays first, so that a block of any version can be refused
  /// Enqueues a copy into the block and returns a cudaError_t. It is compiled in the user's file, because
  /// only that binary's copy of the CUDA runtime knows the symbol.
  int (*upload)(const State* state, void* stream);
};

}  // namespace heddle::abi

#ifndef __CUDACC_RTC__
extern "C" {
__attribute__((visibility("default"))) void heddle_add_state_block(const heddle::abi::StateBlock*) noexcept;
__attribute__((visibility("default"))) void heddle_remove_state_block(
    const heddle::abi::StateBlock*) noexcept;
/// Fills the blocks that were added since init, if it has happened.
__attribute__((visibility("default"))) void heddle_fill_state_blocks() noexcept;
/// Defined in the static library. Naming it links in a constructor that runs after the binary's own.
__attribute__((visibility("hidden"))) void heddle_load_hook() noexcept;
}
#endif
