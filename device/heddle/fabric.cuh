// The fabric API: asynchronous puts, gets and reductions between shared memory and any PE, over logical
// endpoints (sm_100, CUDA 13.3) or Hopper's bulk engine. docs/fabric.md is its manual.
#pragma once

#include <heddle/fabric/session.cuh>
