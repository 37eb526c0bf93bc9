// What kernels see of the job.
#pragma once

#include <heddle/abi/state.hpp>

namespace heddle::test {

abi::State state_on_device();
abi::TeamState team_on_device(int handle);
/// Round::capacity for values of one line. Collective over the team.
uint32_t mailbox_lines(int handle, int channel);

}  // namespace heddle::test
