// The C++ calls on random tiles, against loops on the host.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <algorithm>
#include <heddle/host.hpp>
#include <span>

#include "tests/network/loopback.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/data.hpp"
#include "tests/support/job.hpp"
#include "tests/support/teams.hpp"
#include "tests/tiles/kernels.hpp"

namespace heddle::test {
namespace {

constexpr TileVerb kVerbs[] = {TileVerb::put,         TileVerb::get,           TileVerb::put_to_all,
                               TileVerb::get_reduced, TileVerb::broadcast,     TileVerb::fcollect,
                               TileVerb::reduce,      TileVerb::reduce_to_root};

template <class T>
T element(int pe, size_t index, uint64_t round) {
  if constexpr (std::is_same_v<T, Affine>) {
    return {static_cast<uint32_t>(noise(pe, index, round)),
            static_cast<uint32_t>(noise(pe, index, round) >> 32)};
  } else {
    return value<T>(pe, index, round);
  }
}

template <class T>
T combined(const std::vector<int>& pes, size_t index, uint64_t round) {
  if constexpr (std::is_same_v<T, Affine>) {
    Affine total{1, 0};
    for (const int pe : pes) total = Compose{}(total, element<T>(pe, index, round));
    return total;
  } else {
    int total = 0;
    for (const int pe : pes) total += static_cast<int>(value<float>(pe, index, round));
    return static_cast<T>(total);
  }
}

/// Row-major, column-major or with gaps in both, and perhaps backwards. `whole_packs`: all of it in 16
/// elements.
Placement place(Random& random, int rows, int columns, bool whole_packs) {
  if (whole_packs) return {16 * static_cast<ptrdiff_t>(random.below(3)), rows, columns, columns + 16, 1};
  const bool column_major = random.one_in(3);
  const ptrdiff_t step = random.one_in(4) ? 2 : 1;
  const ptrdiff_t line = (column_major ? rows : columns) * step + static_cast<ptrdiff_t>(random.below(4));
  Placement placed{static_cast<ptrdiff_t>(random.below(5)), rows, columns, column_major ? step : line,
                   column_major ? line : step};
  for (const auto& [stride, extent] :
       {std::pair{&placed.row_stride, rows}, {&placed.column_stride, columns}}) {
    if (!random.one_in(5) || extent < 1) continue;
    placed.first += (extent - 1) * *stride;
    *stride = -*stride;
  }
  return placed;
}

template <class T>
class Trial {
 public:
  Trial(void (*make)(const TileCall<T>&), size_t capacity)
      : make_(make), dst_(Memory::symmetric, capacity), src_(Memory::symmetric, capacity) {}

  /// `dst` and `src` are equal on all PEs.
  void check(const TestTeam& team, TileVerb verb, Placement dst, Placement src, int root, unsigned threads) {
    const int me = nvshmem_my_pe();
    const int pes = nvshmem_n_pes();
    std::vector<T> mine(src_.size());
    ++round_;
    for (size_t i = 0; i < mine.size(); ++i) mine[i] = element<T>(me, i, round_);
    src_.write(mine);
    dst_.poison();
    std::vector<T> expected = dst_.read();

    const int next = (me + 1) % pes;
    const bool is_root = team.rank() == root;
    for (int row = 0; row < dst.rows; ++row) {
      for (int column = 0; column < std::min(dst.columns, src.columns); ++column) {
        const int stacked = verb == TileVerb::fcollect && src.rows > 0 ? row / src.rows : 0;
        if (row - stacked * src.rows >= src.rows || stacked >= team.size()) continue;
        const size_t from = src.at(row - stacked * src.rows, column);
        T& wanted = expected[dst.at(row, column)];
        if (verb == TileVerb::put) wanted = element<T>((me + pes - 1) % pes, from, round_);
        if (verb == TileVerb::get) wanted = element<T>(next, from, round_);
        if (team.rank() < 0) continue;
        if (verb == TileVerb::put_to_all || verb == TileVerb::broadcast)
          wanted = element<T>(team.pes()[root], from, round_);
        if (verb == TileVerb::fcollect) wanted = element<T>(team.pes()[stacked], from, round_);
        if (verb == TileVerb::get_reduced || verb == TileVerb::reduce ||
            (verb == TileVerb::reduce_to_root && is_root))
          wanted = combined<T>(team.pes(), from, round_);
      }
    }

    // Only the root's own tile counts.
    if (!is_root && verb == TileVerb::broadcast && round_ % 3 != 0) src = {};
    if (!is_root && verb == TileVerb::reduce_to_root && round_ % 3 != 0) dst = {};
    nvshmem_barrier_all();
    const bool with_one_pe = verb <= TileVerb::get;
    if (with_one_pe || (verb == TileVerb::put_to_all ? is_root : team.rank() >= 0))
      make_({verb, dst_.data(), src_.data(), dst, src, team.handle(), with_one_pe ? next : root, threads});
    if (verb < TileVerb::broadcast) nvshmem_barrier_all();
    const std::vector<T> found = dst_.read();
    const auto bytes = std::as_bytes(std::span(found));
    const size_t first_wrong =
        (std::ranges::mismatch(bytes, std::as_bytes(std::span(expected))).in1 - bytes.begin()) / sizeof(T);
    ASSERT_TRUE(first_wrong == found.size() && dst_.guards_intact())
        << "element " << first_wrong << " after verb " << static_cast<int>(verb) << " of " << src.rows
        << " by " << src.columns << " in round " << round_;
    nvshmem_barrier_all();
  }

 private:
  void (*make_)(const TileCall<T>&);
  Buffer<T> dst_;
  Buffer<T> src_;
  uint64_t round_ = 0;
};

template <class T>
void check_random_tiles(void (*make)(const TileCall<T>&), std::span<const TileVerb> verbs) {
  const TestTeam world = TestTeam::world();
  const TestTeam teams[] = {world, world.split(world.size() - 1, -1, std::max(world.size() - 1, 1))};
  Trial<T> trial(make, size_t{1500} * world.size());
  Random random(seed());
  for (int round = 0; round < (full() ? 24 : 6); ++round) {
    for (const TileVerb verb : verbs) {
      const TestTeam& team = teams[random.one_in(3) ? 1 : 0];
      const bool whole_packs = round % 3 == 0;
      const auto extent = [&](int most) { return static_cast<int>(random.below(most + 2)) - 1; };
      const int rows = round == 4 ? extent(2) : 1 + extent(10) + 1;
      const int columns = whole_packs ? 16 * (2 + extent(2)) : 1 + extent(18) + 1;
      // Either may be the smaller, and mask the other.
      const int dst_rows = rows * (verb == TileVerb::fcollect ? team.size() : 1) + extent(1);
      const Placement dst = place(random, dst_rows, columns + (whole_packs ? 0 : extent(1)), whole_packs);
      const Placement src = place(random, rows, columns, whole_packs);
      const auto root = static_cast<int>(random.below(team.size()));
      ASSERT_NO_FATAL_FAILURE(trial.check(team, verb, dst, src, root, 1 + random.below(100)));
    }
  }
}

TEST(Tiles, OfFloatsByABlock) { check_random_tiles(by_block, kVerbs); }
TEST(Tiles, OfBfloat16ByAWarp) { check_random_tiles(by_warp, kVerbs); }
TEST(Tiles, OfBytesByAThread) { check_random_tiles(by_thread, kVerbs); }
TEST(Tiles, OfMapsThatDoNotCommuteByAGrid) { check_random_tiles(by_grid, std::span(kVerbs).subspan(4)); }

TEST(Tiles, AGridSpreadsALargeOneOverItsBlocks) {
  const TestTeam world = TestTeam::world();
  const Placement placed{2, 79, 80, 82};
  Trial<Affine> trial(by_grid, placed.at(placed.rows, 0));
  for (const TileVerb verb : {TileVerb::broadcast, TileVerb::reduce, TileVerb::reduce_to_root}) {
    trial.check(world, verb, placed, placed, world.size() - 1, 64);
  }
}

/// Over the network, that takes several bands of columns, and several pieces in each.
TEST(Tiles, AWideOneIsReduced) {
  const TestTeam world = TestTeam::world();
  const Placement placed{3, full() ? 70 : 5, 1043, 1048};
  Trial<float> floats(by_block, placed.at(placed.rows, 0));
  Trial<__nv_bfloat16> narrow(by_warp, placed.at(placed.rows, 0));
  for (const TileVerb verb : {TileVerb::reduce, TileVerb::reduce_to_root}) {
    floats.check(world, verb, placed, placed, 0, 70);
    narrow.check(world, verb, placed, placed, world.size() - 1, 31);
  }
}

TEST(TilesOnLoopback, OneEntersEachOtherDomainOnceAndASumTwice) {
  if (variable("HEDDLE_TEST_OWN_NAMESPACE").empty()) GTEST_SKIP() << "needs a network of its own";
  constexpr double kWithFlags = 1.1;
  const int others = static_cast<int>(std::ranges::count(variable("HEDDLE_DOMAINS"), ','));
  const Placement whole{0, 48, 4096, 4100};
  const Buffer<float> src(Memory::symmetric, whole.at(whole.rows, 0));
  const Buffer<float> dst(Memory::symmetric, src.size());
  for (const TileVerb verb : std::span(kVerbs).subspan(4)) {
    Placement own = whole;
    if (verb == TileVerb::fcollect) own.rows /= nvshmem_n_pes();
    const int64_t bytes =
        loopback_bytes_of([&] { by_block({verb, dst.data(), src.data(), whole, own, 0, 0, 64}); });
    const double messages = static_cast<double>(bytes) / whole.rows / whole.columns / sizeof(float);
    // The root is in the first domain, and the chain ends in the last.
    const int least =
        verb == TileVerb::reduce ? 2 * others : others + (verb == TileVerb::reduce_to_root ? 1 : 0);
    EXPECT_GE(messages, least) << "verb " << static_cast<int>(verb);
    EXPECT_LE(messages, kWithFlags * least) << "verb " << static_cast<int>(verb);
  }
}

TEST(Tiles, ATransposeThroughSharedMemoryStopsAtTheEdges) {
  constexpr int kRows = 13;
  constexpr int kColumns = 21;
  const int pes = nvshmem_n_pes();
  const Buffer<float> dst(Memory::symmetric, kRows * kColumns);
  const Buffer<float> src(Memory::local, kRows * kColumns);
  src.write(values<float>(nvshmem_my_pe(), src.size()));
  transpose_to_next(dst.data(), src.data(), kRows, kColumns);
  std::vector<float> expected(dst.size());
  for (size_t i = 0; i < expected.size(); ++i)
    expected[i] = value<float>((nvshmem_my_pe() + pes - 1) % pes, i % kRows * kColumns + i / kRows);
  EXPECT_EQ(dst.read(), expected);
  EXPECT_TRUE(dst.guards_intact());
}

TEST(StagedTiles, TakeTheJobsRoute) {
  check_random_tiles(by_block_with_staging, std::span(kVerbs).subspan(2));
  const Buffer<float> buffer(Memory::symmetric, 128);
  by_block_with_staging({TileVerb::reduce, buffer.data(), buffer.data(), {0, 4, 16, 16}, {0, 4, 16, 16}});
  const std::string wanted = variable("HEDDLE_TEST_ROUTE");
  const char* const names[] = {"peer", "multimem", "fabric", "bulk", "network"};
  EXPECT_TRUE(wanted.empty() || wanted == names[static_cast<int>(host::last_call(NVSHMEM_TEAM_WORLD).route)]);
}

}  // namespace
}  // namespace heddle::test
