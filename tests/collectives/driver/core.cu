#include "tests/collectives/driver/core.cuh"

namespace heddle::test {

Kernel thread_kernel() { return perform<Thread, CoreCalls>; }
Kernel warp_kernel() { return perform<Warp, CoreCalls>; }
Kernel block_kernel() { return perform<Block, CoreCalls>; }
Kernel grid_kernel() { return perform<Grid, CoreCalls>; }

}  // namespace heddle::test
