// Device calls with the types that only the C++ API has, and from a file built with fast math.
#include <algorithm>

#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/collectives/payloads.hpp"
#include "tests/collectives/typed_kernels.hpp"

namespace heddle::test {
namespace {

TEST(CxxTypes, Fp8FunctorsAndWarpgroups) { EXPECT_TRUE(passes(cases_for(cxx_calls(), true))); }

TEST(CxxTypes, FunctorTakesItsOperandsInTeamOrder) {
  std::vector<int> pes = TestTeam::world().pes();
  std::ranges::rotate(pes, pes.end() - 1);
  const TestTeam rotated = TestTeam::of(pes);
  std::vector<Case> cases = cases_for(cxx_calls(), true);
  std::erase_if(cases, [](const Case& c) { return c.op != Operator::other; });
  for (Case& c : cases) c.team = rotated;
  EXPECT_TRUE(passes(cases));
}

TEST(ConstantCounts, ReduceAlignedOrNot) {
  for (const auto& [count, kernel] : constant_counts()) {
    for (const unsigned threads : {2, 128}) {
      EXPECT_TRUE(
          passes({{.count = count, .threads = threads, .kernel = kernel},
                  {.count = count, .dst_offset = 1, .src_offset = 3, .threads = threads, .kernel = kernel}}));
    }
  }
}

TEST(Payloads, SpecialValuesUnderFastMath) {
  EXPECT_TRUE(passes(copies_of_special_values({.kernel = fast_math_kernel()})));
}

TEST(Payloads, SumsUnderFastMath) {
  if (!sums_in_rank_order()) GTEST_SKIP() << "the switch adds in its own way";
  EXPECT_TRUE(passes(delicate_sums({.kernel = fast_math_kernel()})));
}

}  // namespace
}  // namespace heddle::test
