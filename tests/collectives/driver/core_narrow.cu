// The core kernels take nvcc long, so they are in two files that can be compiled at the same time.
#include "tests/collectives/driver/core.cuh"

namespace heddle::test {

Kernel thread_kernel() { return perform<Thread, CoreCalls>; }
Kernel warp_kernel() { return perform<Warp, CoreCalls>; }

}  // namespace heddle::test
