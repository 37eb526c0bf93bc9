// The state block of code that the program has loaded itself.
#pragma once

#include <cuda.h>

#include <heddle/abi/state.hpp>

namespace heddle::host {

/// Throws if the code has no block, or one of another protocol.
void write_state(CUmodule module, const abi::State& state);
void write_state(CUlibrary library, const abi::State& state);

}  // namespace heddle::host
