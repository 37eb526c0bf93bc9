// One-sided communication from kernels.
#pragma once

#include <heddle/rma/atomic.cuh>
#include <heddle/rma/job.cuh>
#include <heddle/rma/ordering.cuh>
#include <heddle/rma/signal.cuh>
#include <heddle/rma/strided.cuh>
#include <heddle/rma/tile.cuh>
#include <heddle/rma/transfer.cuh>
#include <heddle/rma/wait.cuh>
