#pragma once

#include <heddle/abi/network.hpp>
#include <heddle/abi/state.hpp>

#include "tests/collectives/driver/step.hpp"

namespace heddle::test {

/// Calls with `Pull`, which no setting chooses in a kernel, by a block and on floats.
Kernel pull_kernel();
/// The emulator lets the host read it.
const abi::State& state_of_kernels();

}  // namespace heddle::test
