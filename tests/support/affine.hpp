// A user's own element type and functor.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace heddle::test {

/// The map x -> scale * x + shift, modulo 2^32.
struct alignas(8) Affine {
  uint32_t scale;
  uint32_t shift;
};

/// Associative but not commutative, so the result shows the order in which operands were taken.
struct Compose {
  __host__ __device__ Affine operator()(Affine first, Affine second) const {
    return {second.scale * first.scale, second.scale * first.shift + second.shift};
  }
};

}  // namespace heddle::test
