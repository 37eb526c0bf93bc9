// The fabric API: asynchronous puts, gets and reductions between shared memory and any PE, over logical
// endpoints (sm_100, CUDA 13.3) or Hopper's bulk engine. docs/fabric.md is its manual.
#pragma once

#include <heddle/abi/hide_macros.h>
// The program's macros do not reach what follows.

#include <heddle/fabric/session.cuh>

// The program's macros hold again from here on.
#include <heddle/abi/restore_macros.h>
