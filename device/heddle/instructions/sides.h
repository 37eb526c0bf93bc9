// Whether this compiler builds kernels, and how one function serves both the host and kernels. Valid C.
#pragma once

#if defined(__cplusplus) && (defined(__CUDACC__) || defined(HEDDLE_EMULATOR))
#define HEDDLE_COMPILES_KERNELS 1
#else
#define HEDDLE_COMPILES_KERNELS 0
#endif

// The emulator compiles a file once, so there the side is known only at run time.
#if defined(HEDDLE_EMULATOR)
#define HEDDLE_KERNEL_OR_HOST(kernel, host) (::heddle::instr::in_kernel() ? (kernel) : (host))
#elif defined(__CUDA_ARCH__)
#define HEDDLE_KERNEL_OR_HOST(kernel, host) (kernel)
#else
#define HEDDLE_KERNEL_OR_HOST(kernel, host) (host)
#endif
