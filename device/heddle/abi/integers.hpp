// Fixed-width integers under every compiler, NVRTC included, which has no C library headers.
#pragma once

#ifdef __CUDACC_RTC__
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
using cuda::std::int16_t;
using cuda::std::int32_t;
using cuda::std::int64_t;
using cuda::std::int8_t;
using cuda::std::ptrdiff_t;
using cuda::std::uint16_t;
using cuda::std::uint32_t;
using cuda::std::uint64_t;
using cuda::std::uint8_t;
using cuda::std::uintptr_t;
#else
#include <stddef.h>
#include <stdint.h>
#endif

/// A function that kernels and the host share.
#ifdef __CUDACC__
#define HEDDLE_ANYWHERE __host__ __device__ __forceinline__
#else
#define HEDDLE_ANYWHERE inline
#endif
#define HEDDLE_ABI_FUNCTION HEDDLE_ANYWHERE constexpr
