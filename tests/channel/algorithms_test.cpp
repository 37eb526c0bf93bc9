// Collectives by each algorithm, between each kind of memory.
#include <gtest/gtest.h>
#include <nvshmem_host.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <heddle/host.hpp>

#include "tests/channel/call.hpp"
#include "tests/channel/channel_kernels.hpp"
#include "tests/support/buffers.hpp"
#include "tests/support/job.hpp"
#include "tests/support/teams.hpp"

namespace heddle::test {
namespace {

using abi::Algorithm;
using abi::Kind;
using Bytes = std::vector<char>;

/// Elements of 4 bytes that are beyond the default limits of the mailbox.
constexpr size_t kLarge = 16500;
constexpr size_t kLargeBlock = 8300;
constexpr size_t kWindowBytes = 512 << 10;
constexpr uint32_t kMargin = 16;
constexpr uint32_t kPoisonWord = 0x01010101U * kPoison;

enum class Where : uint8_t { heap, local, shared };

struct Case {
  Form* form;
  Kind kind;
  size_t count;
  int channel = 0;
  Where dst = Where::heap;
  Where src = Where::heap;
  bool in_place = false;
  bool null_off_root = false;
  bool by_nvshmem = false;
  uint32_t holding_ranks = 0;
};

bool has_src_blocks(Kind kind) { return kind == Kind::alltoall || kind == Kind::reducescatter; }
bool has_dst_blocks(Kind kind) { return kind == Kind::alltoall || kind == Kind::fcollect; }
bool has_blocks(Kind kind) { return has_src_blocks(kind) || has_dst_blocks(kind); }

/// Draws the root, the offsets, the threads and the late member of each case.
class Calls : public testing::Test {
 protected:
  testing::AssertionResult passes(const Case& c) {
    const size_t size = c.form == staged_three_bytes ? sizeof(ThreeBytes) : sizeof(uint32_t);
    const size_t src_count = c.count * (has_src_blocks(c.kind) ? team.size() : 1);
    const size_t dst_count = c.count * (has_dst_blocks(c.kind) ? team.size() : 1);
    step_ = random.next() >> 40;
    Call call{};
    call.kind = c.kind;
    call.team = team.handle();
    call.channel = c.channel;
    call.blocks = c.form == grid_sum ? 4 : 1;
    call.threads = 20 + random.below(80);
    call.count = c.count;
    call.root = static_cast<int>(random.below(team.size()));
    call.dst_offset = kMargin + random.below(4) * size;
    call.src_offset = kMargin + random.below(4) * size;
    call.result = result_.data();
    const bool gets_nothing = c.kind == Kind::reduce_to_root && team.rank() != call.root;
    call.null_dst = c.null_off_root && gets_nothing;
    call.late = static_cast<int>(random.below(team.size())) == team.rank();
    call.holds = (c.holding_ranks >> team.rank() & 1) != 0;
    call.by_nvshmem = c.by_nvshmem;

    Bytes dst = poisoned(call.dst_offset + dst_count * size);
    Bytes src = c.in_place ? Bytes{} : poisoned(call.src_offset + src_count * size);
    char* const input = c.in_place ? &dst[call.dst_offset] : &src[call.src_offset];
    for (size_t i = 0; i < src_count; ++i) {
      if (c.form == staged_three_bytes) {
        put(input, i, ThreeBytes::of(team.rank(), i, step_));
      } else {
        put(input, i, word(team.rank(), i));
      }
    }
    call.dst_window = window(c.dst, 0, dst);
    call.src_window = window(c.src, kWindowBytes, src);
    c.form(call);

    for (size_t i = 0; i < dst_count && !gets_nothing; ++i) {
      if (c.form == staged_three_bytes) {
        put(&dst[call.dst_offset], i, combined<ThreeBytes>(team.size(), i, step_));
      } else {
        put(&dst[call.dst_offset], i, expected(c, call.root, i));
      }
    }
    Bytes seen(dst.size());
    download(seen.data(), result_.data(), seen.size());
    if (seen == dst) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "kind " << static_cast<int>(c.kind) << ", count " << c.count << ", root " << call.root
           << ", channel " << c.channel << ", " << call.threads << " threads: byte "
           << std::ranges::mismatch(seen, dst).in1 - seen.begin() - call.dst_offset << " is wrong";
  }

  [[nodiscard]] abi::Call last() const { return host::last_call(team.handle()); }
  int narrow_channel() { return 32 + static_cast<int>(random.below(224)); }
  size_t small() { return 1 + random.below(200); }
  size_t large(Kind kind) { return (has_blocks(kind) ? kLargeBlock : kLarge) + random.below(200); }

  /// Small and empty, in place, and for several rounds of a narrow channel.
  void expect_named(Form* form, Algorithm algorithm, std::initializer_list<Kind> kinds) {
    for (const Kind kind : kinds) {
      const bool has_no_slices = algorithm == Algorithm::two_shot && has_blocks(kind);
      for (const size_t count : {size_t{0}, 1 + random.below(4), small()}) {
        EXPECT_TRUE(passes({form, kind, count}));
        EXPECT_EQ(last().kind, kind);
        EXPECT_EQ(last().algorithm, has_no_slices ? Algorithm::one_shot : algorithm);
      }
      if (!has_blocks(kind) && (algorithm != Algorithm::pull || kind != Kind::reduce)) {
        EXPECT_TRUE(passes({.form = form, .kind = kind, .count = small(), .in_place = true}));
      }
      const int channel = narrow_channel();
      const size_t per_round = size_t{2} * lines_of_mailbox(team.handle(), channel);
      const size_t rounds = 2 + (has_blocks(kind) ? 0 : team.size());
      EXPECT_TRUE(passes({form, kind, rounds * per_round + random.below(per_round), channel}));
    }
  }

  TestTeam team = TestTeam::world();
  Random random{seed()};

 private:
  template <class T>
  static void put(char* buffer, size_t index, T value) {
    std::memcpy(buffer + index * sizeof value, &value, sizeof value);
  }
  static Bytes poisoned(size_t end) {
    Bytes bytes((end + 2 * kMargin) / kMargin * kMargin, static_cast<char>(kPoison));
    return bytes;
  }

  Window window(Where where, size_t offset, const Bytes& image) const {
    if (image.size() > kWindowBytes) throw std::length_error("the case is larger than the windows");
    upload(images_.data() + offset, image.data(), image.size());
    char* const memory = (where == Where::heap ? heap_ : local_).data() + offset;
    return {where == Where::shared ? nullptr : memory, images_.data() + offset,
            static_cast<uint32_t>(image.size())};
  }

  [[nodiscard]] uint32_t word(int rank, size_t index) const { return noise(rank, index, step_); }

  [[nodiscard]] uint32_t expected(const Case& c, int root, size_t i) const {
    const size_t at = (has_src_blocks(c.kind) ? team.rank() * c.count : 0) + i % c.count;
    uint32_t value = 0;
    if (c.kind == Kind::broadcast || has_dst_blocks(c.kind)) {
      value = word(c.kind == Kind::broadcast ? root : static_cast<int>(i / c.count), at);
    } else {
      for (int rank = 0; rank < team.size(); ++rank) value += word(rank, at);
    }
    if (c.form == repeated_sum) value *= team.size() * team.size();
    return c.form == with_functions ? kPoisonWord + value : value;
  }

  GuardedBytes heap_{Memory::symmetric, 2 * kWindowBytes};
  GuardedBytes local_{Memory::local, 2 * kWindowBytes};
  GuardedBytes images_{Memory::local, 2 * kWindowBytes};
  GuardedBytes result_{Memory::local, kWindowBytes};
  uint64_t step_ = 0;
};

constexpr auto kEveryKind = {Kind::reduce,   Kind::reduce_to_root, Kind::broadcast,
                             Kind::fcollect, Kind::alltoall,       Kind::reducescatter};
constexpr auto kFourKinds = {Kind::reduce, Kind::reduce_to_root, Kind::broadcast, Kind::fcollect};

using Named = Calls;

TEST_F(Named, OneShot) { expect_named(one_shot, Algorithm::one_shot, kEveryKind); }
TEST_F(Named, TwoShot) { expect_named(two_shot, Algorithm::two_shot, kFourKinds); }
TEST_F(Named, Pull) { expect_named(pull, Algorithm::pull, kEveryKind); }
TEST_F(Named, Direct) { expect_named(direct, Algorithm::direct, kEveryKind); }

TEST_F(Named, TwoShotAndPullOnAnyMemory) {
  for (const Kind kind : kFourKinds) {
    for (const auto& [dst, src] : {std::pair{Where::local, Where::shared}, {Where::shared, Where::local}}) {
      EXPECT_TRUE(passes({two_shot, kind, small(), 0, dst, src}));
      EXPECT_TRUE(passes({pull, kind, small(), 0, dst, Where::heap}));
    }
  }
}

TEST_F(Named, ByAFileForItsOwnCallsOnly) {
  for (const bool by_nvshmem : {false, true}) {
    EXPECT_TRUE(
        passes({.form = with_file_policy, .kind = Kind::reduce, .count = kLarge, .by_nvshmem = by_nvshmem}));
    EXPECT_EQ(last().algorithm, Algorithm::one_shot);
    EXPECT_EQ(last().route, abi::Route::peer);
    EXPECT_TRUE(passes({.form = automatic, .kind = Kind::reduce, .count = kLarge, .by_nvshmem = by_nvshmem}));
    EXPECT_EQ(last().algorithm, Algorithm::direct);
  }
}

using AnyMemory = Calls;

TEST_F(AnyMemory, OnBothSidesOfASmallCall) {
  for (const Kind kind : kFourKinds) {
    for (const auto& [dst, src] : {std::pair{Where::local, Where::shared}, {Where::shared, Where::local}}) {
      EXPECT_TRUE(passes({automatic, kind, small(), 0, dst, src}));
    }
  }
}

TEST_F(AnyMemory, OnBothSidesOfALargeCall) {
  for (const Kind kind : kFourKinds) {
    EXPECT_TRUE(passes({automatic, kind, large(kind), 0, Where::local, Where::local}));
    EXPECT_NE(last().algorithm, Algorithm::direct);
    EXPECT_TRUE(passes({automatic, kind, large(kind), 0, Where::heap, Where::local}));
  }
  // As much as fits shared memory is large for a narrow channel.
  EXPECT_TRUE(passes({automatic, Kind::reduce, 5000, 255, Where::shared, Where::shared}));
}

TEST_F(AnyMemory, FunctionsOnBothSidesAndTheSinkIsCalledOnce) {
  for (const Kind kind :
       {Kind::reduce, Kind::broadcast, Kind::fcollect, Kind::alltoall, Kind::reducescatter}) {
    EXPECT_TRUE(passes({with_functions, kind, small(), narrow_channel()}));
    EXPECT_TRUE(passes({with_functions, kind, large(kind)}));
  }
}

TEST_F(AnyMemory, MembersMayDifferInWhichSideIsAFunction) {
  for (const Kind kind : {Kind::reduce_to_root, Kind::alltoall}) {
    EXPECT_TRUE(passes({with_mixed_sides, kind, 0}));
    EXPECT_TRUE(passes({with_mixed_sides, kind, 1 + random.below(4)}));
    EXPECT_TRUE(passes({with_mixed_sides, kind, small(), narrow_channel(), Where::local, Where::local}));
    EXPECT_TRUE(passes({with_mixed_sides, kind, large(kind), 0, Where::local, Where::local}));
  }
}

TEST_F(AnyMemory, AnEpilogueSeesTheSumBeforeItIsRounded) {
  // Above 256, bfloat16 has no odd numbers.
  const auto element = [](int rank, size_t i) { return rank == 0 ? 256.0F : value<float>(rank, i); };
  std::vector algorithms{Algorithm::other};
  if (variable("HEDDLE_DOMAINS").empty())
    algorithms.insert(algorithms.end(), {Algorithm::one_shot, Algorithm::two_shot, Algorithm::pull});
  for (const Algorithm algorithm : algorithms) {
    for (const int channel : {0, narrow_channel()}) {
      const size_t count = channel == 0 ? small() : 9 * lines_of_mailbox(team.handle(), channel) + 1;
      std::vector<uint16_t> mine(count);
      std::vector<float> totals(count);
      for (size_t i = 0; i < count; ++i) {
        mine[i] = std::bit_cast<uint32_t>(element(team.rank(), i)) >> 16;
        for (int rank = 0; rank < team.size(); ++rank) totals[i] += element(rank, i);
      }
      const Buffer<uint16_t> src(Memory::symmetric, count, random.below(4));
      const Buffer<float> sums(Memory::local, count);
      src.write(mine);
      sum_with_epilogue(algorithm, channel, sums.data(), src.data(), count);
      EXPECT_EQ(sums.read(), totals) << "algorithm " << static_cast<int>(algorithm);
      EXPECT_TRUE(sums.guards_intact());
    }
  }
}

using Held = Calls;

TEST_F(Held, AndLoneCallsMixOnOneMemberAndAcrossMembers) {
  for (const uint32_t ranks : {~0U, 0x55555555U, 0xaaaaaaaaU}) {
    for (const size_t count : {small(), size_t{5000}, kLarge}) {
      EXPECT_TRUE(passes({.form = repeated_sum,
                          .kind = Kind::reduce,
                          .count = count,
                          .in_place = true,
                          .holding_ranks = ranks}));
    }
  }
}

class ReduceToRoot : public Calls {
 protected:
  void expect_every_destination(Form* form) {
    constexpr Kind kKind = Kind::reduce_to_root;
    for (const size_t count : {small(), 5000 + small(), large(kKind)}) {
      EXPECT_TRUE(passes({form, kKind, count}));
      EXPECT_TRUE(passes({.form = form, .kind = kKind, .count = count, .in_place = true}));
      EXPECT_TRUE(passes({.form = form, .kind = kKind, .count = count, .null_off_root = true}));
      EXPECT_TRUE(passes({.form = form, .kind = kKind, .count = count, .dst = Where::local}));
    }
    EXPECT_EQ(last().algorithm, Algorithm::direct);
    EXPECT_TRUE(passes({.form = form, .kind = kKind, .count = small(), .dst = Where::shared}));
  }
};

TEST_F(ReduceToRoot, WritesOnlyTheRootsDestination) { expect_every_destination(automatic); }

class Staged : public ReduceToRoot {
 protected:
  void expect_forced_route() const {
    const std::string forced = variable("HEDDLE_ROUTE");
    if (forced != "bulk" && forced != "fabric") return;
    EXPECT_EQ(last().route, forced == "bulk" ? abi::Route::bulk : abi::Route::fabric);
  }
};

TEST_F(Staged, ReduceToRoot) {
  expect_every_destination(staged_sum_to_root);
  expect_forced_route();
}

TEST_F(Staged, AReductionOfThreeBytes) {
  for (const size_t count : {size_t{1}, small(), 3000 + small()}) {
    for (const bool in_place : {false, true}) {
      EXPECT_TRUE(
          passes({.form = staged_three_bytes, .kind = Kind::reduce, .count = count, .in_place = in_place}));
      expect_forced_route();
    }
  }
}

using ReversedTeam = Calls;

TEST_F(ReversedTeam, ReachesItsMembersByEveryAlgorithm) {
  team = team.split(team.size() - 1, -1, team.size());
  for (Form* form : {automatic, one_shot, two_shot, pull, direct}) {
    for (const Kind kind : kFourKinds) EXPECT_TRUE(passes({form, kind, small()}));
  }
}

using Grids = Calls;

TEST_F(Grids, SpreadSmallAndMiddleSizesOverBlocks) {
  for (const size_t count : {2048 + small(), 12288 + small()}) {
    EXPECT_TRUE(passes({grid_sum, Kind::reduce, count}));
    // With the least mailbox the smaller goes direct, which has no use for a second block.
    if (variable("HEDDLE_TEAM_MAILBOX") != "0" || count > 12288) {
      EXPECT_GT(last().last_block, 0);
    }
    EXPECT_TRUE(passes({grid_sum, Kind::reduce, count, 30, Where::local, Where::local}));
  }
}

}  // namespace
}  // namespace heddle::test
