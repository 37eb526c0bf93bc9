// NVSHMEM's device names, for every type and operator.
#include <algorithm>

#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/collectives/typed_kernels.hpp"

namespace heddle::test {
namespace {

TEST(Names, EveryTypeAndOperatorInAKernel) {
  std::vector<Named> names = device_names();
  std::ranges::stable_sort(names, {}, &Named::form);  // three launches
  EXPECT_TRUE(passes(cases_for(names, true)));
}

}  // namespace
}  // namespace heddle::test
