// The toolkit's header, and what it leaves out for a host compiler.
#pragma once
#pragma GCC system_header

#include_next <cuda_fp16.h>

#ifdef HEDDLE_EMULATOR_PRELUDE_HPP
#include "../narrow_floats.hpp"

template <>
struct heddle::emulator::Narrow<__half> {
  using Scalar = __half;
};

template <>
struct heddle::emulator::Narrow<__half2> {
  using Pair = __half2;
};
#endif
