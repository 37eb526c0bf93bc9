// The NVSHMEM API, with the headers that programs get from NVSHMEM's own without asking.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <heddle/nvshmem.h>

#ifdef __cplusplus
extern "C++" {  // in case the includer has opened extern "C"

#ifndef __CUDACC_RTC__
#include <string>
#endif
#include <cuda_fp8.h>

// Since CUDA 13 only nvcc finds libcu++ without being told where.
#if __cplusplus >= 201703L && __has_include(<cuda/std/tuple>)
#include <cuda/atomic>
#include <cuda/std/array>
#include <heddle/nvshmem/tensor.hpp>

#ifdef HEDDLE_NVSHMEM_DEVICE_NAMES
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <heddle/nvshmem/tiles.cuh>
#endif
#endif
}
#endif

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
