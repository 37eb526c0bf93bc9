// What kernels see of the job.
#pragma once

#include <heddle/abi/state.hpp>

namespace heddle::test {

abi::State state_on_device();
abi::TeamState team_on_device(int handle);

}  // namespace heddle::test
