// Single calls: counts, alignments, groups of threads, and the choice of algorithm.
#include <nvshmem_host.h>

#include <heddle/host.hpp>

#include "tests/collectives/driver/probes.hpp"
#include "tests/collectives/driver/program.hpp"
#include "tests/collectives/driver/sizes.hpp"
#include "tests/support/data.hpp"

namespace heddle::test {
namespace {

/// `c` at random offsets and with a random root, with a source that must stay as it is.
Case scattered(Case c, Random& random) {
  c.dst_offset = random.below(17);
  c.src_offset = random.one_in(3) ? c.dst_offset : random.below(17);
  c.root = static_cast<int>(random.below(c.team.size()));
  c.overwrite = false;
  return c;
}

class Shapes : public testing::TestWithParam<Form> {
 protected:
  /// Each data collective on 4-, 2- and 1-byte elements.
  static std::vector<Case> kinds_and_types() {
    std::vector<Case> cases;
    for (const Kind kind : kDataKinds) {
      for (const Type type : kCoreTypes) cases.push_back({.kind = kind, .form = GetParam(), .type = type});
    }
    return cases;
  }
  /// The forms that share all their code with another one take a part of the cases in the sample.
  void add(const Case& c) {
    if (full() || GetParam() <= Form::block || random_.one_in(5)) cases_.push_back(scattered(c, random_));
  }

  Random random_{seed()};
  std::vector<Case> cases_;
};

TEST_P(Shapes, CountsAndOffsets) {
  const size_t pes = nvshmem_n_pes();
  for (Case c : kinds_and_types()) {
    for (const size_t count : {size_t{0}, size_t{1}, pes - 1, pes + 1, size_t{31}, size_t{251}}) {
      c.count = count;
      add(c);
    }
    for (const Size size : kSizes) add(sized(c, size));
  }
  EXPECT_TRUE(passes(cases_));
}

TEST_P(Shapes, InPlaceAndLocalBuffers) {
  for (Case c : kinds_and_types()) {
    for (const Size size : kSizes) {
      for (const bool in_place : {true, false}) {
        c.in_place = in_place;
        c.local = !in_place;
        if (c.kind != (in_place ? Kind::alltoall : Kind::reduce)) add(sized(c, size));
      }
    }
  }
  EXPECT_TRUE(passes(cases_));
}

INSTANTIATE_TEST_SUITE_P(By, Shapes, testing::ValuesIn(kAllForms),
                         [](const auto& form) { return std::string(name_of(form.param)); });

TEST(ShapesOfBuffers, EveryPairOfByteOffsets) {
  std::vector<Case> cases;
  for (size_t pair = 0; pair < 256; ++pair) {
    for (size_t k = 0; k < std::size(kDataKinds); ++k) {
      if (!full() && pair % std::size(kDataKinds) != k) continue;
      const Case c{.kind = kDataKinds[k],
                   .form = Form::warp,
                   .type = Type::u8,
                   .dst_offset = pair % 16,
                   .src_offset = pair / 16,
                   .overwrite = false,
                   .threads = 8};
      cases.push_back(sized(c, pair % 3 == 0 ? Size::small : Size::large));
    }
  }
  EXPECT_TRUE(passes(cases));
}

TEST(ShapesOfGroups, ThreeDimensionsShortWarpsAndFullBlocks) {
  const std::pair<Form, dim3> groups[] = {{Form::block, dim3(5, 3, 3)},  {Form::block, dim3(1)},
                                          {Form::block, dim3(32, 32)},   {Form::warp, dim3(7)},
                                          {Form::warp, dim3(9, 5)},      {Form::warp, dim3(4, 4, 4)},
                                          {Form::thread, dim3(2, 1, 3)}, {Form::blocks, dim3(3, 1, 11)}};
  Random random(seed());
  std::vector<Case> cases;
  for (const auto& [form, threads] : groups) {
    for (const Case& c : every_call({.form = form, .threads = threads}))
      cases.push_back(scattered(c, random));
  }
  EXPECT_TRUE(passes(cases));
}

TEST(ShapesOfGroups, BlocksDifferBetweenPes) {
  const unsigned threads = 1 + nvshmem_my_pe() * 47 % 200;
  for (const Form form : {Form::warp, Form::block, Form::whole_grid}) {
    EXPECT_TRUE(passes(every_call({.form = form, .threads = threads})));
  }
}

TEST(IrregularAlltoall, Strided) {
  Random random(seed());
  std::vector<Case> cases;
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::blocks, Form::host}) {
    for (const auto& [dst_stride, src_stride] : {std::pair{1, 1}, {3, 1}, {1, 2}, {2, 5}}) {
      for (const size_t count : {0, 1, 37}) {
        cases.push_back(scattered({.kind = Kind::alltoalls,
                                   .form = form,
                                   .count = count,
                                   .type = Type::u16,
                                   .local = random.one_in(2),
                                   .dst_stride = dst_stride,
                                   .src_stride = src_stride},
                                  random));
      }
    }
  }
  EXPECT_TRUE(passes(cases));
}

TEST(IrregularAlltoall, CountsHeldOnTheDevice) {
  Random random(seed());
  std::vector<Case> cases;
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::blocks, Form::whole_grid}) {
    // At some of these, only some members' blocks are short enough to go with the counts.
    for (const size_t most : {0, 1, 9, 150, 400, 1500}) {
      for (const int variant : {0, kPacked}) {
        cases.push_back(scattered({.kind = Kind::alltoallv,
                                   .form = form,
                                   .count = most,
                                   .type = Type::u16,
                                   .local = random.one_in(2),
                                   .late_rank = static_cast<int>(random.below(16)),
                                   .variant = variant},
                                  random));
        // Its notes lie in the mailbox, where the next call must not take them for lines.
        cases.push_back({.kind = Kind::fcollect, .form = form, .count = 6});
      }
    }
  }
  EXPECT_TRUE(passes(cases));
}

/// The documented rule, for a team whose members map each other.
abi::Algorithm algorithm_for(const Case& c, size_t mailbox_capacity) {
  const size_t bytes = c.count * size_of(c.type);
  if (bytes <= std::min(one_shot_limit(c), mailbox_capacity)) return abi::Algorithm::one_shot;
  if (bytes <= std::min(two_shot_limit(c), mailbox_capacity / 2 * c.team.size()))
    return abi::Algorithm::two_shot;
  return abi::Algorithm::direct;
}

bool uses_mailbox(const abi::Call& call) {
  return call.route == abi::Route::peer || call.route == abi::Route::multimem;
}

/// On any other route. The network has a block's limit at every scope.
abi::Algorithm algorithm_beyond_peers(Case c, abi::Route route) {
  c.form = Form::block;
  const bool is_shot = route == abi::Route::network && c.count * size_of(c.type) <= one_shot_limit(c);
  return is_shot ? abi::Algorithm::one_shot : abi::Algorithm::direct;
}

TEST(Algorithms, ChangeAtTheLimits) {
  if (!variable("HEDDLE_ALGORITHM").empty()) GTEST_SKIP() << "the algorithm is forced";
  const TestTeam team = TestTeam::world().duplicate();  // the driver's own barriers leave it alone
  const size_t capacity = snapshot(team.handle()).mailbox_capacity;
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    for (const Kind kind : kDataKinds) {
      // Sums of floats on a stream may pull; tests/streams has their limit.
      Case c{.kind = kind, .form = form, .type = form == Form::stream ? Type::i32 : Type::f32, .team = team};
      for (const size_t limit : {one_shot_limit(c), two_shot_limit(c)}) {
        for (const size_t count : {limit / 4, limit / 4 + 1}) {
          // The blocks of a stream call, and so its mailboxes, are fewer on a shared GPU.
          if (limit == 0 || (form == Form::stream && !emulated() && limit > capacity)) continue;
          c.count = count;
          ASSERT_TRUE(passes({c}));
          const abi::Call call = host::last_call(team.handle());
          ASSERT_EQ(call.kind, kind);
          const size_t blocks = form == Form::stream ? abi::kStreamChannels : 1;
          EXPECT_EQ(call.algorithm, uses_mailbox(call) ? algorithm_for(c, capacity * blocks)
                                                       : algorithm_beyond_peers(c, call.route))
              << describe(c);
        }
      }
    }
  }
}

TEST(Algorithms, ForcedOneIsTakenWhereverItFits) {
  const std::string forced = variable("HEDDLE_ALGORITHM");
  if (forced.empty()) GTEST_SKIP() << "needs HEDDLE_ALGORITHM";
  const TestTeam team = TestTeam::world().duplicate();  // the driver's own barriers leave it alone
  const size_t capacity = snapshot(team.handle()).mailbox_capacity;
  for (const Kind kind : kDataKinds) {
    const bool has_two_shot = kind == Kind::reduce || kind == Kind::broadcast;
    if (forced == "two_shot" && !has_two_shot) continue;
    const abi::Algorithm wanted = forced == "one_shot"   ? abi::Algorithm::one_shot
                                  : forced == "two_shot" ? abi::Algorithm::two_shot
                                                         : abi::Algorithm::direct;
    // The last two fill the mailbox to its last line, and exceed it. Two shots take half of it each.
    const size_t most = (forced == "two_shot" ? capacity / 2 * nvshmem_n_pes() : capacity) / 4;
    for (const size_t count : {size_t{1}, size_t{1001}, most, most + 1}) {
      const Case c{
          .kind = kind, .form = count <= 1001 ? Form::thread : Form::block, .count = count, .team = team};
      ASSERT_TRUE(passes({c}));
      EXPECT_EQ(host::last_call(team.handle()).algorithm, count <= most ? wanted : abi::Algorithm::direct)
          << describe(c);
    }
  }
}

}  // namespace
}  // namespace heddle::test
