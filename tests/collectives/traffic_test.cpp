// Which way the payload went, and how much of it crossed each link, by the emulator's counts.
#include <heddle/host.hpp>

#include "tests/collectives/counting.hpp"
#include "tests/collectives/driver/sizes.hpp"

namespace heddle::test {
namespace {

using emulator::Access;
using emulator::Path;

/// What all PEs moved in one call. Payload is weak unless it travels with its flag.
struct Traffic {
  explicit Traffic(const Case& c) {
    CountedCall(c).make();
    for (const Path path : {Path::peer, Path::multimem, Path::fabric, Path::bulk}) {
      for (const Access access : {Access::weak, Access::strong})
        counts.push_back(emulator::traffic({path, access}));
    }
    for (int device = 0; device < nvshmem_n_pes(); ++device) {
      counts.push_back(emulator::traffic({.access = Access::weak, .from = device}));
      counts.push_back(emulator::traffic({.access = Access::weak, .to = device}));
    }
    counts = over_all_pes(counts, nvshmem_uint64_sum_reduce);
  }

  [[nodiscard]] uint64_t on(Path path, Access access) const {
    return counts[2 * static_cast<size_t>(path) + static_cast<size_t>(access)];
  }
  /// Of any PE, in either direction.
  [[nodiscard]] uint64_t busiest_link() const { return *std::max_element(counts.begin() + 8, counts.end()); }

  std::vector<uint64_t> counts;
};

/// What some link has to carry in one direction, whatever the algorithm and the switch do.
uint64_t fewest_link_bytes(const Case& c) {
  const bool one_message = c.kind == Kind::reduce || c.kind == Kind::broadcast;
  return c.count * size_of(c.type) * (one_message ? 1 : c.team.size() - 1);
}

bool has_switch() { return variable("HEDDLE_EMULATE") != "pcie" && variable("HEDDLE_ROUTE") != "peer"; }

/// The path that the settings give a large message.
Path path_for(Kind kind) {
  const bool is_pair = nvshmem_n_pes() == 2 && variable("HEDDLE_ROUTE").empty();
  if (variable("HEDDLE_ROUTE") == "fabric") return Path::fabric;
  if (variable("HEDDLE_ROUTE") == "bulk") return Path::bulk;
  const bool off_switch =
      is_pair || kind == Kind::alltoall || (reduces(kind) && !variable("HEDDLE_DETERMINISTIC").empty());
  return has_switch() && !off_switch ? Path::multimem : Path::peer;
}

/// Of a message of a few elements.
bool has_a_lane_for_each_member(const Case& c) {
  return (c.form == Form::warp || c.form == Form::block) &&
         (c.kind == Kind::fcollect || c.kind == Kind::reduce) && c.team.size() <= 8;
}

class Links : public testing::Test {
  void SetUp() override {
    int gpus = 0;
    check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
    if (nvshmem_n_pes() < 2 || nvshmem_n_pes() > gpus) GTEST_SKIP() << "needs several PEs with a GPU each";
    if (!variable("HEDDLE_DOMAINS").empty()) GTEST_SKIP() << "the network's bytes are not counted";
  }
};

TEST_F(Links, LargePayloadsTakeTheirRouteAndAtMostTwiceTheFewestBytes) {
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    for (const Kind kind : kDataKinds) {
      Case c = sized({.kind = kind, .form = form, .root = 1}, Size::large);
      const size_t whole_slices = 32 * c.team.size();
      c.count = (c.count / whole_slices + 1) * whole_slices;
      SCOPED_TRACE(describe(c));
      const Traffic traffic(c);
      for (const Path path : {Path::peer, Path::multimem, Path::fabric, Path::bulk}) {
        if (path == path_for(kind)) {
          EXPECT_GE(traffic.on(path, Access::weak), fewest_link_bytes(c));
        } else {
          EXPECT_EQ(traffic.on(path, Access::weak), 0U) << "on path " << static_cast<int>(path);
        }
      }
      // The flags of the fabric and bulk routes are 16-byte transfers like any other.
      const uint64_t flags = path_for(kind) >= Path::fabric ? 3 * 16 * c.team.size() : 0;
      EXPECT_GE(traffic.busiest_link(), fewest_link_bytes(c));
      EXPECT_LE(traffic.busiest_link(), 2 * fewest_link_bytes(c) + flags);
    }
  }
}

TEST_F(Links, AnAlltoallvReleasesOnlyIfSomeMemberHasALongBlock) {
  if (path_for(Kind::alltoall) != Path::peer) GTEST_SKIP() << "needs the peer route";
  constexpr int kLong = 1 << 20;
  const auto pes = static_cast<size_t>(nvshmem_n_pes());
  const Buffer<char> dst(Memory::symmetric, 2 * kLong);
  const Buffer<char> src(Memory::local, 2 * kLong);
  const Buffer<int> counts(Memory::local, pes);
  for (const int longest : {4, kLong}) {
    std::vector<int> own(pes, 4);
    if (nvshmem_my_pe() == 1) own[0] = longest;
    counts.write(own);
    emulator::take_series();
    host::Team::world().alltoallv(dst.data(), 2 * kLong, src.data(), Splits<int>{counts.data()},
                                  cudaStream_t{});
    check(cudaDeviceSynchronize(), "the alltoallv");
    EXPECT_EQ(emulator::take_series().releases, longest == kLong ? 1U : 0U);
  }
}

TEST_F(Links, OddCountsAndOffsetsReachTheSwitchInStores) {
  if (path_for(Kind::fcollect) != Path::multimem) GTEST_SKIP() << "needs the multimem route";
  for (const Form form : {Form::warp, Form::stream}) {
    for (const Kind kind : {Kind::fcollect, Kind::broadcast, Kind::reduce}) {
      if (path_for(kind) != Path::multimem) continue;
      Case c = sized({.kind = kind, .form = form, .type = Type::bf16, .src_offset = 1}, Size::large);
      c.count |= 1;
      SCOPED_TRACE(describe(c));
      const Traffic traffic(c);
      // Only flags and the words at the ends of a part are atomics.
      EXPECT_GE(traffic.on(Path::multimem, Access::weak), fewest_link_bytes(c));
      EXPECT_LT(traffic.on(Path::multimem, Access::strong), traffic.on(Path::multimem, Access::weak) / 2);
    }
  }
}

TEST_F(Links, TheMinimumAndMaximumOfFloatsStayOffTheSwitch) {
  for (const Operator op : {Operator::min, Operator::max}) {
    const Case c = sized({.form = Form::stream, .type = Type::bf16, .op = op}, Size::large);
    EXPECT_EQ(Traffic(c).on(Path::multimem, Access::weak), 0U) << describe(c);
  }
}

TEST_F(Links, EndpointsLeaveOnlySomeReductionsToTheSwitch) {
  if (path_for(Kind::reducescatter) != Path::fabric) GTEST_SKIP() << "needs the fabric route";
  const auto is_pulled = [](Type type, Operator op) {
    const Case c =
        sized({.kind = Kind::reducescatter, .form = Form::stream, .type = type, .op = op}, Size::large);
    CountedCall(c).make();
    return emulator::traffic({.access = Access::weak, .from = emulator::kSwitch}) >= c.count * size_of(type);
  };
  for (const Type type : {Type::i32, Type::u32, Type::i64, Type::u64, Type::i16, Type::u8}) {
    SCOPED_TRACE(describe({.type = type}));
    EXPECT_TRUE(is_pulled(type, Operator::bit_xor));
    EXPECT_EQ(is_pulled(type, Operator::sum), size_of(type) >= 4);
    EXPECT_EQ(is_pulled(type, Operator::min), size_of(type) == 4);
    EXPECT_EQ(is_pulled(type, Operator::max), size_of(type) == 4);
  }
  EXPECT_EQ(is_pulled(Type::f32, Operator::sum), variable("HEDDLE_DETERMINISTIC").empty());
  EXPECT_FALSE(is_pulled(Type::f32, Operator::max));
  EXPECT_FALSE(is_pulled(Type::bf16, Operator::sum));
}

TEST_F(Links, APairsBarrierTakesTheSwitchButNotItsMessages) {
  if (nvshmem_n_pes() != 2 || !has_switch() || !variable("HEDDLE_ROUTE").empty())
    GTEST_SKIP() << "needs a pair with a switch";
  for (const Form form : {Form::block, Form::stream}) {
    EXPECT_GT(Traffic({.kind = Kind::barrier, .form = form, .count = 0}).on(Path::multimem, Access::strong),
              0U);
    EXPECT_EQ(Traffic({.kind = Kind::reduce, .form = form, .count = 4}).on(Path::multimem, Access::strong),
              0U);
  }
}

TEST_F(Links, FlagsAndSmallPayloadsGoThroughTheSwitch) {
  if (path_for(Kind::broadcast) != Path::multimem) GTEST_SKIP() << "needs the multimem route";
  for (const Form form : {Form::thread, Form::warp, Form::block, Form::stream}) {
    for (const Case& c : {Case{.kind = Kind::sync, .form = form, .count = 0},
                          Case{.kind = Kind::barrier, .form = form, .count = 0},
                          sized({.kind = Kind::alltoall, .form = form}, Size::large),
                          Case{.kind = Kind::broadcast, .form = form, .count = 4},
                          Case{.kind = Kind::fcollect, .form = form, .count = 4},
                          Case{.kind = Kind::reduce, .form = form, .count = 4}}) {
      if (has_a_lane_for_each_member(c)) continue;
      SCOPED_TRACE(describe(c));
      const Traffic traffic(c);
      const uint64_t payload = c.kind == Kind::alltoall ? 0 : c.count * size_of(c.type);
      EXPECT_GT(traffic.on(Path::multimem, Access::strong), payload * c.team.size());
      EXPECT_EQ(traffic.on(Path::peer, Access::strong), 0U);
      if (c.kind != Kind::alltoall) {
        EXPECT_EQ(traffic.on(Path::peer, Access::weak), 0U);
      }
    }
  }
}

TEST_F(Links, AWarpStoresTheShortestMessagesToEachMemberOnce) {
  if (path_for(Kind::broadcast) != Path::multimem || nvshmem_n_pes() > 8)
    GTEST_SKIP() << "needs the multimem route in a small team";
  for (const Form form : {Form::warp, Form::block}) {
    for (const Kind kind : {Kind::fcollect, Kind::reduce}) {
      const Case c{.kind = kind, .form = form, .count = 4};
      SCOPED_TRACE(describe(c));
      const Traffic traffic(c);
      const uint64_t with_flags = 2 * c.count * size_of(c.type);
      EXPECT_EQ(traffic.on(Path::multimem, Access::strong), 0U);
      EXPECT_EQ(traffic.on(Path::peer, Access::strong), with_flags * c.team.size() * (c.team.size() - 1));
    }
  }
}

}  // namespace
}  // namespace heddle::test
