// Kernels for more types and operators than the driver's core kernels have.
#pragma once

#include <vector>

#include "tests/collectives/driver/step.hpp"

namespace heddle::test {

/// Each type and operator of NVSHMEM under one of its device names, with kinds and scopes taking turns.
std::vector<Named> device_names();
/// What only the C++ API has: fp8, a user's functor, and a warpgroup.
std::vector<Named> cxx_calls();
/// A block's reduce of floats whose count the compiler knows, and so may fold into the library's functions.
struct ConstantCount {
  size_t count;
  Kernel kernel;
};
std::vector<ConstantCount> constant_counts();
/// The block kernel of the core, from a file compiled with --use_fast_math.
Kernel fast_math_kernel();

}  // namespace heddle::test
