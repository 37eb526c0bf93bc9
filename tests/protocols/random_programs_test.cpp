// Seeded random programs against the sequential reference. HEDDLE_TEST_SEED gives other programs and
// HEDDLE_TEST_PROGRAMS more of them; the job's settings give the route and the width of the flags.
#include <nvshmem_host.h>

#include <algorithm>

#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

TestTeam random_team(Random& random) {
  const int pes = nvshmem_n_pes();
  const auto below = [&random](int bound) { return static_cast<int>(random.below(bound)); };
  if (random.one_in(2)) {
    const int stride = 1 + below(2);
    const int start = below((pes + 1) / 2);
    const int most = (pes - start + stride - 1) / stride;
    return TestTeam::world().split(start, stride, most - below((most + 1) / 2));
  }
  std::vector<int> members = TestTeam::world().pes();
  for (int i = pes - 1; i > 0; --i) std::swap(members[i], members[below(i + 1)]);
  members.resize(pes - below((pes + 1) / 2));
  return TestTeam::of(members);
}

/// `c` brings its form and its threads.
Case random_call(Case c, const std::vector<TestTeam>& teams, Random& random) {
  c.team = random.pick(teams);
  c.kind = random.pick(kAllKinds);
  c.type = random.pick(kCoreTypes);
  if (in_kernel(c.form)) {
    c.channel = random.one_in(3) ? static_cast<int>(random.below(3)) : 0;
    if (random.one_in(8)) {
      c.kind = random.one_in(2) ? Kind::alltoallv : Kind::alltoalls;
      c.type = Type::u16;
    }
  }
  c.count = sized(c, synchronises(c.kind) || c.type == Type::u16 ? Size::small : random.pick(kSizes)).count;
  if (random.one_in(2)) c.count = random.below(c.count + 1);
  if (c.kind == Kind::alltoalls) {
    c.dst_stride = 1 + static_cast<ptrdiff_t>(random.below(3));
    c.src_stride = 1 + static_cast<ptrdiff_t>(random.below(3));
  }
  c.root = static_cast<int>(random.below(c.team.size()));
  c.dst_offset = random.one_in(2) ? 0 : random.below(16);
  c.src_offset = random.one_in(2) ? c.dst_offset : random.below(16);
  c.in_place = random.one_in(4);
  c.local = !c.in_place && random.one_in(4);
  c.overwrite = !random.one_in(8);
  c.late_rank = static_cast<int>(random.below(2 * c.team.size()));
  c.delay_us = 1U << random.below(9);
  return c;
}

std::vector<Case> random_program(const std::vector<TestTeam>& teams, Random& random) {
  std::vector<Case> cases;
  while (cases.size() < 60) {
    Case launch{.form = random.pick(kAllForms)};
    // A staged kernel splits its shared memory among all the threads that could call.
    const int most_threads = emulated() || launch.form == Form::thread ? 32 : 256;
    launch.threads = dim3(1 + random.below(most_threads), 1 + random.below(2));
    launch.blocks = 1 + static_cast<int>(random.below(3));
    for (size_t calls = in_kernel(launch.form) ? 1 + random.below(16) : 1; calls > 0; --calls) {
      cases.push_back(random_call(launch, teams, random));
    }
  }
  return cases;
}

TEST(RandomPrograms, MatchTheSequentialReference) {
  Random random(seed());
  std::vector<TestTeam> teams(3, TestTeam::world());
  for (uint64_t program = 0; program < number("HEDDLE_TEST_PROGRAMS", full() ? 24 : 6); ++program) {
    if (program % 2 == 0) teams[1 + program / 2 % 2] = random_team(random);
    ASSERT_TRUE(passes(random_program(teams, random))) << "program " << program << " of seed " << seed();
  }
}

}  // namespace
}  // namespace heddle::test
