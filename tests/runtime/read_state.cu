#include <heddle/registration.cuh>

#include "tests/runtime/read_state.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {

__global__ void copy_state(abi::State* copy) { *copy = detail::state(); }

abi::State state_on_device() {
  const Buffer<abi::State> copy(Memory::local, 1);
  run({}, copy_state, copy.data());
  return copy.read()[0];
}

abi::TeamState team_on_device(int handle) {
  abi::TeamState team{};
  download(&team, state_on_device().teams + handle, sizeof team);
  return team;
}

}  // namespace heddle::test
