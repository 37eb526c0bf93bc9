// Multicast objects and endpoints, and what becomes of them when the emulated driver fails on one PE.
#include <heddle_emulator/inspection.hpp>

#include <fcntl.h>
#include <sys/resource.h>

#include <bit>
#include <heddle/host.hpp>

#include "tests/runtime/fixture.hpp"
#include "tests/runtime/own_memory.hpp"

namespace heddle::test {
namespace {

/// What this PE holds of the driver's. Its memory is gone only when every peer has let go of it too.
emulator::Resources held() {
  if (nvshmemx_init_status() != NVSHMEM_STATUS_NOT_INITIALIZED) nvshmem_sync_all();
  return emulator::resources();
}

/// The limit on open files under which `count` more can be opened.
rlim_t limit_with_room_for(int count) {
  int fd = 0;
  while (fcntl(fd, F_GETFD) >= 0 || count-- > 0) ++fd;
  return static_cast<rlim_t>(fd);
}

class Faulty : public OwnJob {
 protected:
  void SetUp() override {
    if (n < 3) GTEST_SKIP() << "needs three PEs";
    restart(kSmallSteps);
  }

  /// Runs `action` with `rules` in force on PE `victim` alone, and gives this PE's stderr.
  std::string with_fault(int victim, const std::string& rules, const std::function<void()>& action) const {
    if (me == victim) emulator::inject(rules.c_str());
    std::string output = stderr_of(action);
    const bool struck = emulator::injected_failures() > 0 || rules.find("delay") != std::string::npos;
    emulator::inject("");
    EXPECT_TRUE(me != victim || struck) << rules << " never applied";
    return output;
  }

  static bool has(nvshmem_team_t team, abi::TeamRoutes route) {
    return (team_on_device(team).routes & route) != 0;
  }
  static abi::Route route_of_large_sum(void* block) {
    expect_large_sum(block);
    return host::last_call(NVSHMEM_TEAM_WORLD).route;
  }

  const Variables kSmallSteps = {{"HEDDLE_HEAP_STEP", "4M"}};
  const std::vector<int> backwards_without_first = pes(n - 1, -1, n - 1);
};

using Multicast = Faulty;

TEST_F(Multicast, FollowsTheHeapAndRegisteredBuffers) {
  char* first = static_cast<char*>(nvshmem_malloc(4 * kMiB));
  char* address = static_cast<char*>(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, first));
  ASSERT_NE(address, nullptr);
  void* later = nvshmem_malloc(4 * kMiB);
  EXPECT_EQ(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, later), address + 4 * kMiB);
  EXPECT_EQ(route_of_large_sum(later), abi::Route::multimem);
  const OwnMemory own(4 * kMiB);
  EXPECT_EQ(route_of_large_sum(nvshmemx_buffer_register_symmetric(own.data(), 4 * kMiB, 0)),
            abi::Route::multimem);
  EXPECT_EQ(nvshmemx_mc_ptr(split(NVSHMEM_TEAM_WORLD, n - 1, -1, n), first), address)
      << "equal teams share it";
}

TEST_F(Multicast, YieldsToTheSettings) {
  restart({{"HEDDLE_ROUTE", "peer"}});
  void* block = nvshmem_malloc(kLargeSumBytes);
  EXPECT_EQ(route_of_large_sum(block), abi::Route::peer);
  EXPECT_NE(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, block), nullptr);
  restart({{"NVSHMEM_DISABLE_NVLS", "1"}});
  EXPECT_EQ(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, nvshmem_malloc(1)), nullptr);
}

TEST_F(Multicast, ThePredefinedTeamsHoldThePesThatShareTheirHardware) {
  const auto sizes = [] {
    return std::vector{nvshmem_team_n_pes(NVSHMEM_TEAM_MC_SHARED),
                       nvshmem_team_n_pes(NVSHMEM_TEAM_CFT_SHARED),
                       nvshmem_team_n_pes(NVSHMEM_TEAM_CFT_MC_SHARED)};
  };
  const int by_endpoints = variable("HEDDLE_EMULATE") == "nvl72" ? n : 1;
  EXPECT_EQ(sizes(), (std::vector{n, by_endpoints, by_endpoints}));
  expect_team(NVSHMEM_TEAM_MC_SHARED, pes(0, 1, n));
  expect_team(NVSHMEM_TEAM_CFT_MC_SHARED, by_endpoints == n ? pes(0, 1, n) : std::vector{me});
  restart({{"HEDDLE_MULTICAST", "off"}});
  EXPECT_EQ(sizes(), (std::vector{1, by_endpoints, 1}));
  expect_team(NVSHMEM_TEAM_MC_SHARED, {me});
}

TEST_F(Multicast, AFailureOnOnePeMakesTheWholeTeamUsePeers) {
  // The team's lowest PE creates the object. The first n - 1 maps are those of the team's areas.
  const std::pair<int, std::string> faults[] = {{1, "cuMulticastCreate"},
                                                {2, "cuMulticastAddDevice"},
                                                {2, "cuMulticastBindMem,nth=1"},
                                                {1, "cuMulticastBindMem,nth=2"},
                                                {2, "cuMemAddressReserve,error=INVALID_VALUE"},
                                                {2, "cuMemMap,nth=" + std::to_string(n)}};
  for (const auto& [victim, rule] : faults) {
    SCOPED_TRACE(rule);
    restart(kSmallSteps);
    void* block = nvshmem_malloc(1);
    const auto before = held();
    nvshmem_team_t team = 0;
    const std::string output =
        with_fault(victim, rule, [&] { team = split(NVSHMEM_TEAM_WORLD, n - 1, -1, n - 1); });
    EXPECT_EQ(times_said(output, "uses peers in place of multicast: " + rule.substr(0, rule.find(','))), 1)
        << output;
    EXPECT_EQ(nvshmemx_mc_ptr(team, block), nullptr);
    EXPECT_TRUE(has(NVSHMEM_TEAM_WORLD, abi::kMulticast));
    expect_team(team, backwards_without_first);
    nvshmem_team_destroy(team);
    EXPECT_TRUE(held() == before);
  }
}

TEST_F(Multicast, AFailureAtInitIsToldOnceForAllEqualTeams) {
  stop();
  const std::string output = with_fault(1, "cuMulticastAddDevice", nvshmem_init);
  EXPECT_EQ(times_said(output, "heddle"), 1) << output;
  EXPECT_EQ(route_of_large_sum(nvshmem_malloc(kLargeSumBytes)), abi::Route::peer);
}

TEST_F(Multicast, ForcedIsAnErrorAndNoFallback) {
  stop({{"HEDDLE_ROUTE", "multimem"}});
  int status = 0;
  const std::string output =
      with_fault(1, "cuMulticastBindMem", [&] { status = nvshmemx_init_attr(0, nullptr); });
  nvshmem_init();
  EXPECT_EQ(status, NVSHMEMX_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(times_said(output, "HEDDLE_ROUTE=multimem cannot be had"), 1) << output;
}

TEST_F(Multicast, ABindThatFailsOnGrowthOnlyLimitsThatTeam) {
  void* early = nvshmem_malloc(4 * kMiB);
  const nvshmem_team_t other = split(NVSHMEM_TEAM_WORLD, 0, 1, 2);
  void* late = nullptr;
  const std::string output =
      with_fault(n - 1, "cuMulticastBindMem", [&] { late = nvshmem_malloc(4 * kMiB); });
  EXPECT_EQ(times_said(output, "covers only the first 4M of the heap"), 1) << output;
  EXPECT_EQ(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, late), nullptr);
  EXPECT_EQ(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, nvshmem_malloc(4 * kMiB)), nullptr);
  EXPECT_EQ(nvshmemx_mc_ptr(other, late) != nullptr, me < 2);
  EXPECT_EQ(route_of_large_sum(early), abi::Route::multimem);
  EXPECT_EQ(route_of_large_sum(late), abi::Route::peer);
}

using OutOfMemory = Faulty;

TEST_F(OutOfMemory, OnOnePeGivesNullOnAllAndLeavesNothing) {
  for (const std::string call : {"cuMemCreate", "cuMemImportFromShareableHandle", "cuMemSetAccess"}) {
    const auto before = held();
    void* block = &block;
    const std::string output =
        with_fault(1, call + ",error=OUT_OF_MEMORY", [&] { block = nvshmem_malloc(9 * kMiB); });
    EXPECT_EQ(block, nullptr);
    EXPECT_TRUE(held() == before);
    EXPECT_EQ(times_said(output, "PE 1: warning: nvshmem_malloc returns NULL on all PEs: " + call), 1)
        << output;
  }
  expect_symmetric(nvshmem_malloc(5 * kMiB), 5 * kMiB);
}

TEST_F(OutOfMemory, ForAWholeStepStillServesWhatFits) {
  void* block = nullptr;
  with_fault(1, "cuMemCreate,nth=1,error=OUT_OF_MEMORY", [&] { block = nvshmem_malloc(kMiB); });
  expect_symmetric(block, kMiB);
}

TEST_F(OutOfMemory, InOneOfTwoNewTeamsMakesNeither) {
  const auto before = held();
  nvshmem_team_t team = 0;
  int status = 0;
  with_fault(1, "cuMemCreate,error=OUT_OF_MEMORY", [&] {
    status =
        nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, me % 2, 2, (n - me % 2 + 1) / 2, nullptr, 0, &team);
  });
  EXPECT_EQ(status, NVSHMEMX_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(team, NVSHMEM_TEAM_INVALID);
  EXPECT_TRUE(held() == before);
  EXPECT_EQ(team_on_device(NVSHMEM_TEAMS_MIN).size, 0);
}

TEST_F(OutOfMemory, ForADescriptorOnOnePeFailsTheSplitOnAll) {
  restart({{"HEDDLE_FABRIC_HANDLES", "off"}});
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  int64_t lost_descriptors = 0;
  // Each round leaves PE 1 room for one more descriptor, and so lets it get a step further.
  for (int room = 0, status = 1; status != 0; ++room) {
    ASSERT_LT(room, 20 * n);
    nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
    const std::string output = stderr_of([&] {
      const rlimit tight{limit_with_room_for(room), usual.rlim_max};
      if (me == 1) setrlimit(RLIMIT_NOFILE, &tight);
      status = nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n, nullptr, 0, &team);
      setrlimit(RLIMIT_NOFILE, &usual);
    });
    ASSERT_EQ(from_all(status), std::vector<int64_t>(n, status)) << output;
    lost_descriptors += times_said(output, "did not arrive. Raise the limit on open files");
  }
  EXPECT_GT(lost_descriptors, 0);
}

using EarlySignal = Faulty;

// Each time one PE is slow to prepare its memory, and the others write to it as soon as their call returns.
TEST_F(EarlySignal, IsNotLostToASlowPe) {
  for (const char* rule :
       {"cuMemsetD8Async,delay=30", "cuMemcpyAsync,delay=10", "cuMulticastBindMem,delay=30"}) {
    SCOPED_TRACE(rule);
    stop(kSmallSteps);
    int* count = nullptr;
    with_fault(1, rule, [&] {
      nvshmem_init();
      nvshmem_sync_all();
      count = static_cast<int*>(nvshmem_calloc(1, sizeof(int)));
      nvshmem_int_atomic_add(count, 1, 1);
      const nvshmem_team_t team = split(NVSHMEM_TEAM_WORLD, 0, 1, n - 1);
      if (team != NVSHMEM_TEAM_INVALID) nvshmem_team_sync(team);
    });
    nvshmem_barrier_all();
    EXPECT_EQ(nvshmem_int_g(count, 1), n);
  }
}

using SharedGpu = Faulty;

TEST_F(SharedGpu, IsWarnedOfAndHasNoMulticast) {
  int own = 0;
  check(cudaGetDevice(&own), "cudaGetDevice");
  EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_IS_INITIALIZED);
  stop();
  check(cudaSetDevice(me == 1 ? 0 : own), "cudaSetDevice");
  const std::string output = stderr_of(nvshmem_init);
  EXPECT_EQ(times_said(output, "PEs 0, 1 share a GPU without MPS"), 1) << output;
  EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_LIMITED_MPG);
  EXPECT_FALSE(has(NVSHMEM_TEAM_WORLD, abi::kMulticast));
  const nvshmem_team_t apart = split(NVSHMEM_TEAM_WORLD, 1, 1, n - 1);
  EXPECT_TRUE(me == 0 || has(apart, abi::kMulticast));
  stop();
  check(cudaSetDevice(own), "cudaSetDevice");
}

class Slots : public Faulty {
  void SetUp() override {
    if (variable("HEDDLE_EMULATE_MULTICAST_SLOTS").empty()) GTEST_SKIP() << "needs a cap on multicast slots";
  }
};

TEST_F(Slots, RunOutIntoPeersAndComeBack) {
  const auto slots = static_cast<int64_t>(number("HEDDLE_EMULATE_MULTICAST_SLOTS", 0));
  void* block = nvshmem_malloc(1);
  std::vector<std::vector<int>> member_sets;
  for (unsigned set = 1; set + 1 < 1U << n && member_sets.size() < 200; ++set) {
    if (std::popcount(set) < 2) continue;
    member_sets.emplace_back();
    for (int pe = 0; pe < n; ++pe) {
      if ((set >> pe & 1) != 0) member_sets.back().push_back(pe);
    }
  }
  ASSERT_GT(std::ssize(member_sets), slots);

  for (int round = 0; round < 2; ++round) {
    std::vector<nvshmem_team_t> teams;
    for (const auto& members : member_sets) {
      teams.push_back(join(teams.size(), members));
      nvshmem_free(nvshmem_malloc(1));                     // so that teams claim their slots in order
      const bool gets_a_slot = std::ssize(teams) < slots;  // the world has one
      EXPECT_EQ(nvshmemx_mc_ptr(teams.back(), block) != nullptr,
                gets_a_slot && teams.back() != NVSHMEM_TEAM_INVALID);
    }
    for (size_t i = 0; i < teams.size(); i += round == 0 ? 1 : 7) expect_team(teams[i], member_sets[i]);
    for (const nvshmem_team_t team : teams) nvshmem_team_destroy(team);
    nvshmem_barrier_all();
  }
}

class Endpoints : public Faulty {
  void SetUp() override {
    if (variable("HEDDLE_EMULATE") != "nvl72") GTEST_SKIP() << "needs HEDDLE_EMULATE=nvl72";
    Faulty::SetUp();
  }
};

TEST_F(Endpoints, CarryATeamWithNoMappedPeersThroughGrowthAndRegistration) {
  restart({{"HEDDLE_MAP_PEERS", "off"}, {"HEDDLE_HEAP_STEP", "4M"}});
  EXPECT_EQ(team_on_device(NVSHMEM_TEAM_WORLD).routes,
            abi::kEndpoints | abi::kMulticastEndpoint | abi::kLargeByFabric);
  EXPECT_EQ(state_on_device().network, nullptr);
  EXPECT_EQ(nvshmem_ptr(nvshmem_malloc(4 * kMiB), (me + 1) % n), nullptr);
  EXPECT_EQ(route_of_large_sum(nvshmem_malloc(4 * kMiB)), abi::Route::fabric);
  const OwnMemory own(4 * kMiB);
  EXPECT_EQ(route_of_large_sum(nvshmemx_buffer_register_symmetric(own.data(), 4 * kMiB, 0)),
            abi::Route::fabric);
  expect_team(split(NVSHMEM_TEAM_WORLD, n - 1, -1, n - 1), backwards_without_first);

  void* unreachable = &unreachable;
  with_fault(1, "cuLogicalEndpointBindMem", [&] { unreachable = nvshmem_malloc(8 * kMiB); });
  EXPECT_EQ(unreachable, nullptr) << "the heap may not grow where peers cannot follow";
  EXPECT_EQ(route_of_large_sum(nvshmem_malloc(8 * kMiB)), abi::Route::fabric);
}

TEST_F(Endpoints, AFailureOnOnePeMakesAllFallBack) {
  struct Case {
    std::string rule;
    uint16_t routes_left;
    const char* says;
  };
  constexpr uint16_t kWithoutEndpoints = abi::kMapped | abi::kMulticast | abi::kMulticastData;
  const Case cases[] = {
      {"cuMemCreate,handle=fabric,error=NOT_PERMITTED", kWithoutEndpoints, "shared by file descriptors"},
      {"cuMemImportFromShareableHandle,nth=1,error=NOT_PERMITTED", kWithoutEndpoints,
       "shared by file descriptors"},
      {"cuLogicalEndpointIdReserve", kWithoutEndpoints, "the job has no endpoints"},
      {"cuLogicalEndpointCreate", kWithoutEndpoints, "the job has no endpoints"},
      {"cuLogicalEndpointImport,nth=2", kWithoutEndpoints, "the job has no endpoints"},
      {"cuLogicalEndpointQuery", kWithoutEndpoints, "the job has no endpoints"},
      {"cuLogicalEndpointBindMem", kWithoutEndpoints, "does without endpoints"},
      {"cuLogicalEndpointAddDevice", kWithoutEndpoints | abi::kEndpoints, "in place of a multicast one"}};
  for (const Case& c : cases) {
    SCOPED_TRACE(c.rule);
    stop();
    const auto before = held();
    const std::string output = with_fault(1, c.rule, nvshmem_init);
    EXPECT_EQ(team_on_device(NVSHMEM_TEAM_WORLD).routes & ~abi::kSmall, c.routes_left);
    EXPECT_EQ(times_said(output, c.says), 1) << output;
    EXPECT_EQ(times_said(output, "heddle"), 1) << output;
    expect_large_sum(nvshmem_malloc(kLargeSumBytes));
    stop();
    const bool clean = held() == before;
    nvshmem_init();
    EXPECT_TRUE(clean);
  }
}

TEST_F(Endpoints, ABindThatFailsOnGrowthLeavesTheRestToPeers) {
  restart({{"HEDDLE_MULTICAST", "off"}, {"HEDDLE_HEAP_STEP", "4M"}});
  void* early = nvshmem_malloc(4 * kMiB);
  void* late = nullptr;
  with_fault(1, "cuLogicalEndpointBindMem", [&] { late = nvshmem_malloc(4 * kMiB); });
  EXPECT_EQ(route_of_large_sum(early), abi::Route::fabric);
  EXPECT_EQ(route_of_large_sum(late), abi::Route::peer);
}

using Leaks = OwnJob;

TEST_F(Leaks, NoDriverObjectOutlivesItsSession) {
  stop();
  const auto before = held();
  {
    nvshmem_init();
    const OwnMemory own(4 * kMiB);
    nvshmem_malloc(1);
    nvshmemx_buffer_register_symmetric(own.data(), 4 * kMiB, 0);
    split(NVSHMEM_TEAM_WORLD, 0, 2, (n + 1) / 2);
    stop();
  }
  const bool clean = held() == before;
  nvshmem_init();
  EXPECT_TRUE(clean);
}

}  // namespace
}  // namespace heddle::test
