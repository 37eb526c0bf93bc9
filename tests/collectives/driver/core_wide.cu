#include "tests/collectives/driver/core.cuh"

namespace heddle::test {

Kernel block_kernel() { return perform<Block, CoreCalls>; }
Kernel grid_kernel() { return perform<Grid, CoreCalls>; }

}  // namespace heddle::test
