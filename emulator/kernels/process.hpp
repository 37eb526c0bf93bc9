// What all kernels of a process share: the seed, and the error that ends them.
#pragma once

#include <cstdint>

namespace heddle::emulator {

/// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed = 0) : state_(seed) {}
  uint64_t operator()() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

 private:
  uint64_t state_;
};

/// HEDDLE_EMULATE_SEED mixed with the launcher's rank.
uint64_t process_seed();

/// The cudaError_t that a kernel left behind, or 0.
int sticky_error();
/// Keeps the first one. Print the reason beforehand: the host may exit as soon as it sees the error.
void raise_sticky_error(int error);
void clear_sticky_error();

}  // namespace heddle::emulator
