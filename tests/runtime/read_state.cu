#include <heddle/device.cuh>

#include "tests/runtime/read_state.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/launch.hpp"

namespace heddle::test {

__global__ void copy_state(abi::State* copy) { *copy = detail::state(); }

/// Uses the last line, so that a mailbox that is only claimed to be there fails.
__global__ void count_lines(Team team, uint32_t* lines) {
  Channel channel(Thread{}, team);
  const auto round = channel.round();
  const uint32_t capacity = round.capacity<uint32_t>();
  round.send_all(capacity - 1, capacity);
  *lines = round.reduce<uint32_t>(capacity - 1, Min{});
}

uint32_t mailbox_lines(int handle, int channel) {
  const Buffer<uint32_t> lines(Memory::local, 1);
  run({}, count_lines, Team(handle, channel), lines.data());
  return lines.read()[0];
}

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
