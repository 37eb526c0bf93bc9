// The constant copies of abi::State, one in each translation unit with device code.
#pragma once

#include <cuda.h>

#include <heddle/abi/state_block.hpp>
#include <string>

namespace heddle::runtime::state_blocks {

/// Throws, naming `code`, unless it was built for this library's protocol.
void require_protocol(uint32_t protocol, const std::string& code);

// These two run while a binary is loaded or unloaded, and never call CUDA.
void add(const abi::StateBlock* block);
void remove(const abi::StateBlock* block);

/// Fills the blocks of binaries that were loaded since init. Cheap if there are none.
void fill_pending();

/// While it lives the blocks hold `state`; afterwards they are zero.
class Publication {
 public:
  Publication(const abi::State& state, CUcontext context, CUstream stream);
  ~Publication();
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
};

}  // namespace heddle::runtime::state_blocks
