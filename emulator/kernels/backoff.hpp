// How a waiting block shares the machine: there are usually far more blocks and PEs than cores.
#pragma once

#include <cstdint>

namespace heddle::emulator {

class Backoff {
 public:
  /// The block did something that others can see.
  void reset() { idle_passes_ = 0; }
  /// The block only polled: gives up the core, for longer the longer this lasts.
  void rest();
  /// The block may be computing or waiting: gives up the core now and then.
  void share();

 private:
  void give_way(uint64_t now);

  int idle_passes_ = 0;
  uint64_t idle_since_ = 0;
  uint64_t waited_ = 0;
  uint64_t typical_wait_ = 0;
  uint64_t running_since_ = 0;
};

}  // namespace heddle::emulator
