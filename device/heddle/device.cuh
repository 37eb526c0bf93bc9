// The C++ device API. The fabric API has its own header, <heddle/fabric.cuh>.
#pragma once

#include <heddle/collectives.cuh>
#include <heddle/primitives/reduce_copy.cuh>
#include <heddle/rma/rma.cuh>
