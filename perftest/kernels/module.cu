// The kernels of one group, type and operator, which macros choose. heddle-perftest holds those for a
// float sum, and has heddle-cc build the others from this file when they are first asked for.
#ifdef PERFTEST_FP8
#include <cuda_fp8.h>
#endif

#include "collectives.cuh"

extern "C" __attribute__((visibility("default"))) cudaError_t
PERFTEST_NAME(const heddle::perftest::Launch& launch, const heddle::perftest::Work& work) {
  using heddle::perftest::launch_collective;
  return launch_collective<heddle::PERFTEST_GROUP, PERFTEST_TYPE, heddle::PERFTEST_OP, PERFTEST_STAGED>(
      launch, work);
}
