// The fused operations of LLM serving, in kernels. <heddle/host.hpp> has them on streams.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <heddle/fused/experts.cuh>
#include <heddle/fused/norm.cuh>

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
