// How device functions are declared. This folder is the only one that tells a GPU from the emulator.
#pragma once

#include <heddle/abi/integers.hpp>

#ifdef HEDDLE_EMULATOR
#define HEDDLE_DEVICE inline
#define HEDDLE_ANYWHERE inline
#define HEDDLE_OUTLINE __attribute__((noinline)) inline
#define HEDDLE_UNROLL
#define HEDDLE_NO_UNROLL
#else
#define HEDDLE_DEVICE __device__ __forceinline__
#define HEDDLE_ANYWHERE __host__ __device__ __forceinline__
/// Compiled once per file and called: keeps long and cold paths out of the caller's code and registers.
#define HEDDLE_OUTLINE __device__ __noinline__ inline
#define HEDDLE_UNROLL _Pragma("unroll")
#define HEDDLE_NO_UNROLL _Pragma("unroll 1")
#endif

#define HEDDLE_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)

/// Define as 0 to compile out the argument checks and the call records of device calls.
#ifndef HEDDLE_CHECKS
#define HEDDLE_CHECKS 1
#endif

namespace heddle {

inline constexpr bool kChecks = HEDDLE_CHECKS != 0;

}  // namespace heddle
