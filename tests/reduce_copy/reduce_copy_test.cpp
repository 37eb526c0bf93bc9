#include <nvshmem_host.h>

#include <algorithm>

#include "tests/reduce_copy/batch.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

/// Around a pack, a warp's row of packs and a block's turn.
constexpr size_t kCounts[] = {0, 1, 2, 3, 5, 15, 16, 17, 33, 127, 523};

std::vector<size_t> random_shifts(Random& random, size_t most) {
  // Addresses that agree in their low bits, which lets packs of that width through.
  const size_t width = size_t{1} << random.below(5);
  const size_t common = random.below(16);
  std::vector<size_t> shifts(1 + random.below(most));
  for (size_t& shift : shifts) shift = (common + width * random.below(16)) % 16;
  return shifts;
}

Batch with_random_moves(Batch batch) {
  Random random(seed());
  for (int turn = 0; turn < (full() ? 9 : 2); ++turn) {
    for (const size_t count : kCounts) {
      std::vector<size_t> sources = random_shifts(random, kMostAddresses);
      std::vector<size_t> destinations = random_shifts(random, 3);
      if (turn % 2 != 0) destinations.assign(destinations.size(), sources[0]);
      batch.add(count, sources, destinations);
    }
  }
  batch.add(full() ? 20011 : 2503, {0, 0, 0}, {0, 0});
  return batch;
}

bool has_multicast(const TestTeam& team) {
  const GuardedBytes probe(Memory::symmetric, 1);
  return nvshmemx_mc_ptr(team.handle(), probe.data()) != nullptr;
}

TEST(ReduceCopy, EveryKindOfSideAndGroup) {
  for (const Mover& mover : side_movers()) EXPECT_TRUE(with_random_moves(Batch(mover)).passes());
}

TEST(ReduceCopy, SourceAndDestinationTeamsDiffer) {
  const int pes = nvshmem_n_pes();
  if (pes < 3) GTEST_SKIP() << "needs 3 PEs";
  const TestTeam even = TestTeam::world().split(0, 2, (pes + 1) / 2);
  const TestTeam shuffled = TestTeam::of({2, 0, 1});
  for (const Mover& mover : side_movers()) {
    if (mover.sources != SideKind::team && mover.destinations != SideKind::team) continue;
    EXPECT_TRUE(with_random_moves(Batch(mover, even, shuffled)).passes());
    EXPECT_TRUE(with_random_moves(Batch(mover, shuffled, even)).passes());
  }
}

/// Messages that end within a warp's first row, within a later one, and behind several turns.
void expect_rows(const Mover& mover, const TestTeam& sources, const TestTeam& destinations) {
  Random random(seed());
  Batch batch(mover, sources, destinations);
  if (is_floating(mover.type)) batch.input = [&](uint64_t bits) { return rounding_input(mover.type, bits); };
  for (const size_t packs : {1, 2, 3, 31, 33, 64, 97, 130, 250, 515}) {
    const size_t shift = random.one_in(2) ? 0 : random.below(16);
    batch.add((packs * 16 + random.below(2) * random.below(16)) / mover.element_bytes, {shift}, {shift});
  }
  EXPECT_TRUE(batch.passes()) << "from " << sources.size() << " members to " << destinations.size();
}

TEST(ReduceCopy, MembersCombineInRankOrderInTeamsOfEverySize) {
  const int pes = nvshmem_n_pes();
  const TestTeam world = TestTeam::world();
  const TestTeam even = world.split(0, 2, (pes + 1) / 2);
  for (int size = 1; size <= pes; ++size) {
    const TestTeam reversed = world.split(size - 1, -1, size);
    for (const Mover& mover : member_movers()) expect_rows(mover, reversed, even);
  }
  const TestTeam irregular = pes < 3 ? world : TestTeam::of({2, 0, 1});
  for (const Mover& mover : member_movers()) {
    expect_rows(mover, even, world);
    expect_rows(mover, irregular, world);
    expect_rows(mover, world, irregular);
  }
}

TEST(ReduceCopy, CopiesReachEveryRowOfEveryMember) {
  const int pes = nvshmem_n_pes();
  const TestTeam world = TestTeam::world();
  const TestTeam other = pes < 3 ? world.split(pes - 1, -1, pes) : TestTeam::of({2, 0, 1});
  for (const Mover& mover : row_copiers()) {
    expect_rows(mover, world, world);
    expect_rows(mover, world, other);
  }
}

TEST(ReduceCopy, EveryType) {
  for (const Mover& mover : type_movers()) EXPECT_TRUE(with_random_moves(Batch(mover)).passes());
}

TEST(ReduceCopy, IndependentMisalignments) {
  for (const Mover& mover : type_movers()) {
    Batch batch(mover);
    const size_t count = 45 / mover.element_bytes + 2;
    for (size_t first = 0; first < 16; first += mover.alignment) {
      for (size_t to = 0; to < 16; to += mover.alignment) {
        for (size_t second = 0; second < 16; second += mover.alignment) {
          if (full() || second == first || second == to) batch.add(count, {first, second}, {to});
        }
        batch.add(count, {first}, {first, to});
      }
    }
    EXPECT_TRUE(batch.passes());
  }
}

TEST(ReduceCopy, DestinationMayBeASource) {
  for (const Mover& mover : type_movers()) {
    Batch batch(mover);
    for (const size_t count : kCounts) {
      const Side sources = batch.side(SideKind::indexed, count, {count, count, count});
      batch.add(sources, {2, 0, {sources.offsets[count % 3], batch.take(count, count)}}, count);
    }
    EXPECT_TRUE(batch.passes());
  }
}

TEST(ReduceCopy, FloatsAddInOrderAndRoundOnce) {
  for (const Mover& mover : type_movers()) {
    if (!is_floating(mover.type) || mover.op != Operator::sum) continue;
    Batch batch(mover);
    batch.input = [&](uint64_t random) { return rounding_input(mover.type, random); };
    EXPECT_TRUE(with_random_moves(std::move(batch)).passes());
  }
}

TEST(ReduceCopy, Fp8Saturates) {
  for (const auto& [type, largest] : {std::pair{Type::e4m3, 448.0}, {Type::e5m2, 57344.0}}) {
    const Bits top = from_double(type, largest);
    ASSERT_EQ(to_double(type, fold(type, Operator::sum, std::array{top, top})), largest);
    Batch batch(*std::ranges::find(type_movers(), type, &Mover::type));
    batch.input = [top](uint64_t random) { return (top - random % 3) | (random & 0x80); };
    EXPECT_TRUE(with_random_moves(std::move(batch)).passes());
  }
}

TEST(ReduceCopy, MulticastSides) {
  if (!has_multicast(TestTeam::world())) GTEST_SKIP() << "the world has no multicast";
  for (const Mover& mover : multicast_movers()) EXPECT_TRUE(with_random_moves(Batch(mover)).passes());
}

TEST(ReduceCopy, MulticastOverPartOfTheJob) {
  const TestTeam last =
      TestTeam::world().split(std::max(nvshmem_n_pes() - 2, 0), 1, std::min(nvshmem_n_pes(), 2));
  if (!has_multicast(TestTeam::world()) || nvshmem_n_pes() < 3) GTEST_SKIP() << "needs multicast and 3 PEs";
  for (const Mover& mover : multicast_movers()) {
    EXPECT_TRUE(with_random_moves(Batch(mover, last, TestTeam::world())).passes());
  }
}

// Different PEs write neighbouring bytes of one word at the same time, and some bytes are written by nobody.
TEST(ReduceCopy, SubWordEdgesOnMulticast) {
  if (!has_multicast(TestTeam::world())) GTEST_SKIP() << "the world has no multicast";
  for (const Mover& mover : multicast_movers()) {
    if (mover.element_bytes >= 4) continue;
    Batch batch(mover);
    Random random(seed());
    constexpr size_t kMoves = 200;
    size_t next = batch.take(kMoves * 10, 0);
    for (size_t i = 0; i < kMoves; ++i) {
      const size_t count = 1 + random.below(9);
      batch.add(batch.side(mover.sources, count, {random.one_in(2) ? next : random.next()}), {1, 0, {next}},
                count);
      next += (count + random.below(2)) * mover.element_bytes;
    }
    EXPECT_TRUE(batch.passes());
  }
}

}  // namespace
}  // namespace heddle::test
