// The toolkit's header, and what it leaves out for a host compiler.
#pragma once
#pragma GCC system_header

#include_next <cuda_bf16.h>

#ifdef HEDDLE_EMULATOR_PRELUDE_HPP
#include "../narrow_floats.hpp"

template <>
struct heddle::emulator::Narrow<__nv_bfloat16> {
  using Scalar = __nv_bfloat16;
};

template <>
struct heddle::emulator::Narrow<__nv_bfloat162> {
  using Pair = __nv_bfloat162;
};
#endif
