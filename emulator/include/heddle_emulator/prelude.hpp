// Included ahead of every CUDA source: what nvcc provides without an #include.
#ifndef HEDDLE_EMULATOR_PRELUDE_HPP
#define HEDDLE_EMULATOR_PRELUDE_HPP

#ifndef HEDDLE_EMULATOR
#define HEDDLE_EMULATOR 1
#endif

#ifdef HEDDLE_EMULATOR_REWRITE
// Keeps the user's warning options, and the rewriting of spin loops, out of these headers.
#pragma GCC system_header
// Markers that heddle-emulate replaces after preprocessing.
#define __global__ __heddle_global__
#define __shared__ __heddle_shared__
#define __launch_bounds__(...) __heddle_launch_bounds__(__VA_ARGS__)
#define __cluster_dims__(...) __heddle_cluster_dims__
#else
// For tools that parse the source as it stands, such as clang-tidy and clangd.
#define __global__
#define __shared__ thread_local
#define __launch_bounds__(...)
#endif
// Empty, because libstdc++ spells the attribute the same way.
#define __noinline__
// That header would declare threadIdx const.
#define __DEVICE_LAUNCH_PARAMETERS_H__
// Makes <assert.h> declare and call our function, which ends only the kernel when it is in one.
#define __assert_fail heddle_emulator_assert_fail

#include <assert.h>
#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>

#undef __maxnreg__
#define __maxnreg__(registers)

#include "atomics.hpp"
#include "intrinsics.hpp"
#include "launch.hpp"
#include "math.hpp"
#include "runtime_overloads.hpp"
#include "threads.hpp"

#endif  // HEDDLE_EMULATOR_PRELUDE_HPP
