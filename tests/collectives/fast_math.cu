// Compiled with --use_fast_math, which flushes subnormals in ordinary arithmetic.
#include "tests/collectives/driver/core.cuh"
#include "tests/collectives/typed_kernels.hpp"

namespace heddle::test {
namespace {

struct FastMathCalls {
  __device__ static int make(Block block, const Step& s) {
    auto* dst = reinterpret_cast<float*>(s.dst);
    const auto* src = reinterpret_cast<const float*>(s.src);
    if (s.kind == Kind::alltoall) {
      alltoall(block, s.team, dst, src, s.count);
    } else if (s.kind == Kind::broadcast) {
      broadcast(block, s.team, dst, src, s.count, s.root);
    } else if (s.kind == Kind::fcollect) {
      fcollect(block, s.team, dst, src, s.count);
    } else if (s.type == abi::Type::f32) {
      reduce_elements<float>(block, s, Sum{});
    } else {
      reduce_elements<__nv_bfloat16>(block, s, Sum{});
    }
    return 0;
  }
};

}  // namespace

Kernel fast_math_kernel() { return perform<Block, FastMathCalls>; }

}  // namespace heddle::test
