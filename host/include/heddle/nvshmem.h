// The NVSHMEM API but for its tiles, for C, C++, CUDA and NVRTC. It compiles sooner than <nvshmem.h>, which
// also brings CUDA's heavier headers. Define NVSHMEM_HOSTLIB_ONLY first to leave out device code.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <heddle/instructions/sides.h>
#include <non_abi/nvshmem_build_options.h>

#if HEDDLE_COMPILES_KERNELS && !defined(NVSHMEM_HOSTLIB_ONLY)
#define HEDDLE_NVSHMEM_DEVICE_NAMES
#if __cplusplus < 201703L
#error "Heddle's device code needs C++17. Compile with -std=c++17, or define NVSHMEM_HOSTLIB_ONLY."
#endif
#endif

#ifdef __cplusplus
extern "C++" {  // in case the includer has opened extern "C"
#endif

#ifndef __CUDACC_RTC__
// Programs count on getting these from here.
// NOLINTBEGIN(modernize-deprecated-headers)
#include <assert.h>
#include <cuda_runtime.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
// NOLINTEND(modernize-deprecated-headers)

#include <heddle/nvshmem/error_macros.h>
#include <heddle/nvshmem/library.h>
#ifdef __cplusplus
#include <heddle/nvshmem/launch.hpp>
#endif
#endif

#include <heddle/nvshmem/list_macros.h>

#ifdef HEDDLE_NVSHMEM_DEVICE_NAMES
#include <heddle/device.cuh>
#include <heddle/nvshmem/device_names.cuh>
#endif

#ifdef __cplusplus
}
#endif

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
