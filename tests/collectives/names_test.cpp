// NVSHMEM's device names, for every type and operator.
#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/collectives/typed_kernels.hpp"

namespace heddle::test {
namespace {

TEST(Names, EveryTypeAndOperatorInAKernel) { EXPECT_TRUE(passes(cases_for(device_names(), true))); }

}  // namespace
}  // namespace heddle::test
