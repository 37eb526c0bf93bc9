// Cheap seeded choices for one block.
#pragma once

#include <cstdint>

namespace heddle::emulator::machine {

class Dice {
 public:
  void seed(uint64_t bits) { state_ = bits; }

  uint32_t below(uint32_t limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>((state_ >> 32) * limit >> 32);
  }
  bool one_in(uint32_t chances) { return below(chances) == 0; }

 private:
  uint64_t state_ = 0;
};

}  // namespace heddle::emulator::machine
