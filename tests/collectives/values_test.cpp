// What the bits of a message may not change: special values, precision, and the order of a sum.
#include <nvshmem_host.h>

#include <cstring>

#include "tests/collectives/driver/probes.hpp"
#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/collectives/payloads.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

TEST(Payloads, SpecialValuesArriveBitForBit) {
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    EXPECT_TRUE(passes(copies_of_special_values({.form = form})));
  }
}

TEST(Payloads, SumsKeepSubnormalsAndNegativeZero) {
  if (!sums_in_rank_order()) GTEST_SKIP() << "the switch adds in its own way";
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    EXPECT_TRUE(passes(delicate_sums({.form = form})));
  }
}

TEST(Payloads, TheFlagsOwnValue) {
  const TestTeam team = TestTeam::world().duplicate();  // the driver's own barriers leave it alone
  for (const Form form : kGroupForms) {
    for (const Kind kind : {Kind::alltoall, Kind::broadcast, Kind::fcollect}) {
      // The same call again has the same flag, but for the next epochs.
      uint32_t flag = 0;
      Case c{.kind = kind, .form = form, .count = 8, .team = team, .late_rank = 0};
      c.input = [&flag](int /*rank*/, size_t index, uint64_t round) { return flag + (index + round) % 6; };
      Program program({c, c, c, c});
      ASSERT_TRUE(program.run());
      flag = snapshot(team.handle()).flag;
      EXPECT_TRUE(program.run());
    }
  }
}

TEST(Precision, Bf16SumIsRoundedOnce) {
  const int pes = nvshmem_n_pes();
  if (pes < 3) GTEST_SKIP() << "needs 3 PEs";
  std::vector<Bits> eight(8, from_double(Type::bf16, 1));
  eight[0] = from_double(Type::bf16, 256);
  ASSERT_EQ(to_double(Type::bf16, fold(Type::bf16, Operator::sum, eight)), 264) << "the reference is wrong";

  const Input one_holds_256 = [pes](int rank, size_t index, uint64_t /*round*/) {
    return from_double(Type::bf16, static_cast<int>(index % pes) == rank ? 256 : 1);
  };
  std::vector<Case> cases;
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    for (const Case& c : every_call({.form = form, .type = Type::bf16, .input = one_holds_256})) {
      if (reduces(c.kind)) cases.push_back(c);
    }
  }
  EXPECT_TRUE(passes(cases));
}

/// Repeats `pattern` until it has this many bytes.
std::vector<unsigned char> repeated(std::vector<unsigned char> pattern, size_t bytes) {
  size_t filled = pattern.size();
  pattern.resize(bytes);
  for (; filled < bytes; filled *= 2)
    std::memcpy(&pattern[filled], pattern.data(), std::min(filled, bytes - filled));
  return pattern;
}

/// One row of a prime number of elements, over and over, so that each meets every position in a pack or
/// slice.
struct Rows {
  Rows(Type type, size_t bytes) {
    constexpr size_t kRow = 127;
    const size_t size = size_of(type);
    mine.resize(kRow * size);
    sum.resize(kRow * size);
    std::vector<Bits> column(nvshmem_n_pes());
    for (size_t i = 0; i < kRow; ++i) {
      for (int pe = 0; pe < nvshmem_n_pes(); ++pe) column[pe] = rounding_input(type, noise(pe, i, seed()));
      const Bits total = fold(type, Operator::sum, column);
      std::memcpy(&mine[i * size], &column[nvshmem_my_pe()], size);
      std::memcpy(&sum[i * size], &total, size);
    }
    mine = repeated(mine, bytes);
    sum = repeated(sum, bytes);
  }

  std::vector<unsigned char> mine;
  std::vector<unsigned char> sum;
};

TEST(SameBits, EqualToTheRankOrderSumAtEverySizeAndScope) {
  if (!sums_in_rank_order()) GTEST_SKIP() << "the switch adds in its own order";
  const size_t most =
      !emulated() && variable("HEDDLE_DOMAINS").empty() ? 64 << 20 : (full() ? 1 << 20 : 64 << 10);
  const Buffer<unsigned char> src(Memory::symmetric, most);
  const Buffer<unsigned char> dst(Memory::symmetric, most);
  for (const Type type : {Type::f32, Type::bf16}) {
    const Rows rows(type, most);
    src.write(rows.mine);
    std::vector<unsigned char> result(most);
    for (const Form form : {Form::thread, Form::warp, Form::block, Form::whole_grid, Form::stream}) {
      for (size_t bytes = 16; bytes <= most; bytes *= bytes < (1 << 20) ? 4 : 64) {
        const Case c{
            .form = form, .count = bytes / size_of(type), .type = type, .threads = emulated() ? 40U : 256U};
        check(cudaMemset(dst.data(), kPoison, bytes), "cudaMemset");
        check(cudaStreamSynchronize(nullptr), "cudaMemset");
        call_once(c, dst.data(), src.data());
        download(result.data(), dst.data(), bytes);
        ASSERT_EQ(std::memcmp(result.data(), rows.sum.data(), bytes), 0) << describe(c);
      }
    }
  }
}

TEST(SameBits, EqualOnAllPesWhoeverAdds) {
  for (const Type type : {Type::f32, Type::bf16}) {
    for (const Size size : kSizes) {
      const Case c = sized({.type = type}, size);
      const size_t bytes = c.count * size_of(type);
      const Buffer<unsigned char> sum(Memory::symmetric, bytes);
      const Buffer<unsigned char> first(Memory::symmetric, bytes);
      const Rows rows(type, bytes);
      sum.write(rows.mine);
      call_once(c, sum.data(), sum.data());
      nvshmem_broadcastmem(NVSHMEM_TEAM_WORLD, first.data(), sum.data(), bytes, 0);
      EXPECT_TRUE(sum.read() == first.read()) << describe(c);
      EXPECT_TRUE(nvshmem_n_pes() == 1 || sum.read() != rows.mine) << describe(c);
    }
  }
}

}  // namespace
}  // namespace heddle::test
