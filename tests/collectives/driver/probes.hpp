// What the tests read of the library's state in device memory.
#pragma once

#include <heddle/abi/state.hpp>

namespace heddle::test {

struct Snapshot {
  abi::Tuning tuning;
  uint32_t epoch_mask;
  bool deterministic;
  char* heap;
  uint64_t heap_bytes;
  uint32_t routes;  ///< this and the rest: of channel 0 of the team
  uint32_t
      mailbox_capacity;  ///< the payload that one member can send another in the most rounds that are chosen
  uint32_t epoch;
  uint32_t flag;  ///< of the last round
};

Snapshot snapshot(int team);

}  // namespace heddle::test
