// NVSHMEM's tile calls, as its users make them.
#include "tests/api/fixture.hpp"
#include "tests/tiles/kernels.hpp"

namespace heddle::test {
namespace {

struct NvshmemTiles : Ring {
  template <class T>
  void fill(const Buffer<T>& buffer) const {
    buffer.write(values<T>(me, buffer.size()));
    nvshmem_barrier_all();
  }
};

TEST_F(NvshmemTiles, EachPeReducesItsOwnPartInOneCall) {
  constexpr Matrix kMatrix{7, 10};
  constexpr int kRowsEach = 3;
  const Zeros<float> src(kMatrix.rows * kMatrix.columns);
  const Buffer<float> dst(Memory::local, kRowsEach * kMatrix.columns);
  std::vector<float> expected(dst.size());
  dst.write(expected);
  fill(src);
  for (size_t i = 0; i < dst.size() && me != 1 && me * dst.size() + i < src.size(); ++i) {
    for (int pe = 0; pe < pes; ++pe) expected[i] += value<float>(pe, me * dst.size() + i);
  }
  EXPECT_EQ(reduce_to_many_roots(dst.data(), src.data(), kMatrix, kRowsEach), 0);
  EXPECT_EQ(dst.read(), expected);
}

TEST_F(NvshmemTiles, ReductionsMaskExactlyAtAnOddEdge) {
  constexpr Matrix kMatrix{6, 13};
  const Zeros<__nv_bfloat16> src(kMatrix.rows * kMatrix.columns);
  fill(src);
  for (const Reduction how : {Reduction::pull, Reduction::pull_by_older_name,
                              Reduction::push_from_changing_roots, Reduction::rooted_at_last}) {
    const Zeros<__nv_bfloat16> dst(src.size());
    EXPECT_EQ(reduce_in_tiles(how, dst.data(), src.data(), kMatrix), 0);
    const std::vector<__nv_bfloat16> found = dst.read();
    std::vector<float> expected(dst.size());
    for (size_t i = 0; i < dst.size() && (how != Reduction::rooted_at_last || me == pes - 1); ++i) {
      for (int pe = 0; pe < pes; ++pe) expected[i] = std::max(expected[i], value<float>(pe, i));
    }
    EXPECT_EQ(std::vector<float>(found.begin(), found.end()), expected) << static_cast<int>(how);
    EXPECT_TRUE(dst.guards_intact());
  }
}

TEST_F(NvshmemTiles, UnderTheOlderVersionAReduceIsRooted) {
  const Zeros<float> src;
  src.write({1});
  const Zeros<float> dst;
  reduce_as_in_3_4_5(dst.data(), src.data());
  EXPECT_EQ(dst.read()[0], me == 0 ? pes : 0);
}

TEST_F(NvshmemTiles, SlotsFillTheContiguousDimensionFirst) {
  constexpr int kLines = 3;
  constexpr int kLength = 4;
  const int abreast = pes % 2 == 0 ? 2 : pes;
  const Zeros<float> src(kLines * kLength);
  fill(src);
  std::vector<float> expected(src.size() * pes);
  for (int pe = 0; pe < pes; ++pe) {
    for (int line = 0; line < kLines - 1; ++line) {
      for (int i = 0; i < kLength - 1; ++i) {
        expected[((pe / abreast * kLines + line) * abreast + pe % abreast) * kLength + i] =
            value<float>(pe, line * kLength + i);
      }
    }
  }
  for (const bool column_major : {false, true}) {
    const auto matrix = [&](int lines, int length) {
      return column_major ? Matrix{length, lines} : Matrix{lines, length};
    };
    const Zeros<float> dst(expected.size());
    EXPECT_EQ(gather_parts(dst.data(), src.data(), matrix(kLines, kLength),
                           matrix(kLines * pes / abreast, kLength * abreast), column_major),
              0);
    EXPECT_EQ(dst.read(), expected);
  }
}

TEST_F(NvshmemTiles, OnlyTheSenderCallsABroadcastPutOrGet) {
  constexpr Matrix kMatrix{4, 12};
  const Zeros<float> src(kMatrix.rows * kMatrix.columns);
  const Zeros<float> dst(src.size());
  fill(src);
  std::vector<float> expected = values<float>(0, dst.size());
  for (int i = 0; i < kMatrix.columns; ++i) expected[kMatrix.columns + i] = value<float>(previous, i);
  for (int i = 2 * kMatrix.columns; i < 3 * kMatrix.columns - 1; ++i) expected[i] = value<float>(next, i);
  EXPECT_EQ(broadcast_put_and_get(dst.data(), src.data(), kMatrix), 0);
  EXPECT_EQ(dst.read(), expected);
}

TEST_F(NvshmemTiles, MistakesReturnAStatusAndMoveNothing) {
  const Zeros<float> src(4);
  const Zeros<float> dst(4);
  fill(src);
  EXPECT_EQ(accepted_mistakes(dst.data(), src.data()), 0);
  nvshmem_barrier_all();
  EXPECT_EQ(dst.read(), std::vector<float>(4));
}

}  // namespace
}  // namespace heddle::test
