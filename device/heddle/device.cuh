// The C++ device API. The fabric API and the fused operations have headers of their own, <heddle/fabric.cuh>
// and <heddle/fused.cuh>.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <heddle/channel/grid_channel.cuh>
#include <heddle/collectives.cuh>
#include <heddle/primitives/reduce_copy.cuh>
#include <heddle/rma/rma.cuh>

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
