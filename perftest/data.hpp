// Inputs, and the check of every output element against a value worked out from the inputs' formula.
#pragma once

#include "perftest/kernels/work.hpp"

namespace heddle::perftest {

/// Fills the sources, and gives each destination element a value that is wrong in every bit.
cudaError_t enqueue_fill(const Work& work, cudaStream_t stream);
/// Adds the number of wrong destination elements to `*wrong`, in device memory.
cudaError_t enqueue_check(const Work& work, unsigned long long* wrong, cudaStream_t stream);

/// The bits of the float nearest to `value`, ties to even, in a format with these field widths.
__host__ __device__ inline uint64_t encode_float(int64_t value, int exponent_bits, int fraction_bits) {
  if (value == 0) return 0;
  const auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
  int top = 0;
  while (magnitude >> top > 1) ++top;
  const int excess = top - fraction_bits;
  const uint64_t significand =
      excess <= 0 ? magnitude << -excess
                  : (magnitude + (uint64_t{1} << (excess - 1)) - 1 + (magnitude >> excess & 1)) >> excess;
  // The significand's leading one, and any carry from rounding, add to the exponent.
  const auto exponent = static_cast<uint64_t>(top + (1 << (exponent_bits - 1)) - 2);
  return uint64_t{value < 0} << (exponent_bits + fraction_bits) | ((exponent << fraction_bits) + significand);
}

}  // namespace heddle::perftest
