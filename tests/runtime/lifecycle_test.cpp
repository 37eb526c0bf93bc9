#include <malloc.h>

#include <heddle/abi/state_block.hpp>
#include <heddle/host.hpp>
#include <thread>

#include "bootstrap/transport/address.hpp"
#include "tests/runtime/fixture.hpp"
#include "tests/support/process_usage.hpp"

namespace heddle::test {
namespace {

using Init = OwnJob;

TEST_F(Init, IsCountedAndCanBeRepeated) {
  void* block = nvshmem_malloc(64);
  nvshmemx_init_attr_t garbage;
  std::memset(&garbage, 0xa5, sizeof garbage);
  ASSERT_EQ(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &garbage), 0);
  nvshmem_finalize();
  expect_symmetric(block, 64);
  EXPECT_EQ(state_on_device().n_pes, n);

  nvshmem_finalize();
  EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_NOT_INITIALIZED);
  EXPECT_EQ(state_on_device().n_pes, 0) << "kernels must not find the old job";
  nvshmem_init();
  EXPECT_EQ(state_on_device().my_pe, me);
  expect_symmetric(nvshmem_malloc(64), 64);
}

TEST_F(Init, WaitsUntilEveryPeHasChosenItsGpu) {
  stop();
  if (me == n - 1) {
    std::thread(nvshmem_init).join();  // a new thread has no context
  } else {
    nvshmem_init();
  }
  EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_IS_BOOTSTRAPPED);
  EXPECT_EQ(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE), me);
  EXPECT_EQ(nvshmem_ptr(&me, 0), nullptr);
  EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_IS_BOOTSTRAPPED);
  expect_symmetric(nvshmem_malloc(64), 64);
  EXPECT_GE(nvshmemx_init_status(), NVSHMEM_STATUS_IS_INITIALIZED);
}

TEST_F(Init, ServesAThreadThatHasNoContext) {
  void* block = nullptr;
  std::thread([&] { block = nvshmem_calloc(300, kMiB); }).join();
  expect_symmetric(block, 300 * kMiB);
}

TEST_F(Init, ByUniqueIdTakesTheGivenRanks) {
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  stop({{"NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "=lo"}});
  ASSERT_EQ(nvshmemx_get_uniqueid(&id), 0);
  nvshmem_init();
  {
    const Buffer<nvshmemx_uniqueid_t> shared(Memory::symmetric, 1);
    shared.write({id});
    ASSERT_EQ(nvshmem_broadcastmem(NVSHMEM_TEAM_WORLD, shared.data(), shared.data(), sizeof id, 0), 0);
    id = shared.read()[0];
  }
  nvshmem_finalize();

  nvshmemx_init_attr_t attr;
  std::memset(&attr, 0xa5, sizeof attr);
  ASSERT_EQ(nvshmemx_set_attr_uniqueid_args(n - 1 - me, n, &id, &attr), 0);
  ASSERT_EQ(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attr), 0);
  EXPECT_EQ(nvshmem_my_pe(), n - 1 - me);
  expect_team(NVSHMEM_TEAM_WORLD, pes(0, 1, n));
}

TEST_F(Init, InASessionEveryPeMakesItsOwnId) {
  // A port that was free a moment ago.
  const auto port = from_all(bootstrap::listen_at(bootstrap::parse_address("127.0.0.1:0")).address.port)[0];
  stop({{"NVSHMEM_BOOTSTRAP_UID_SESSION_ID", "127.0.0.1:" + std::to_string(port)},
        {"HEDDLE_SOCKET_INTERFACE", "=lo"}});
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  ASSERT_EQ(nvshmemx_get_uniqueid(&id), 0);
  nvshmemx_init_attr_t attr = NVSHMEMX_INIT_ATTR_INITIALIZER;
  ASSERT_EQ(nvshmemx_set_attr_uniqueid_args(me, n, &id, &attr), 0);
  ASSERT_EQ(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attr), 0);
  expect_team(NVSHMEM_TEAM_WORLD, pes(0, 1, n));
}

TEST_F(Init, TakesTheGpuThatItsAttributesName) {
  nvshmemx_init_attr_t attr = NVSHMEMX_INIT_ATTR_INITIALIZER;
  check(cudaGetDevice(&attr.args.cuda_device_id), "cudaGetDevice");
  const auto init_without_a_context = [](nvshmemx_init_attr_t given) {
    int status = -1;
    std::thread([&] { status = nvshmemx_init_attr(0, &given); }).join();
    return status;
  };
  nvshmemx_init_attr_t bad = attr;
  if (me == n - 1) bad.args.cuda_device_id = 999;
  stop();
  const std::string said =
      stderr_of([&] { EXPECT_EQ(init_without_a_context(bad), NVSHMEMX_ERROR_GPU_NOT_SELECTED); });
  ASSERT_EQ(init_without_a_context(attr), 0);
  EXPECT_GE(nvshmemx_init_status(), NVSHMEM_STATUS_IS_INITIALIZED);
  EXPECT_EQ(times_said(said, "cuda_device_id is 999"), 1);

  stop();
  bad.args.version = 0;
  ASSERT_EQ(init_without_a_context(bad), 0);
  EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_IS_BOOTSTRAPPED);
}

TEST_F(Init, SplittingNoTeamSaysNothing) {
  nvshmem_team_t teams[3] = {};
  const std::string said = stderr_of([&] {
    EXPECT_EQ(nvshmem_team_split_strided(NVSHMEM_TEAM_INVALID, 0, 1, 1, nullptr, 0, teams), 1);
    EXPECT_EQ(nvshmem_team_split_2d(NVSHMEM_TEAM_INVALID, 1, nullptr, 0, teams + 1, nullptr, 0, teams + 2),
              1);
  });
  EXPECT_EQ(said, "");
  for (const nvshmem_team_t team : teams) EXPECT_EQ(team, NVSHMEM_TEAM_INVALID);
}

/// The message of a session that fails to start.
std::string refusal(int status) {
  std::string message;
  stderr_of([&] {
    try {
      const host::Session session;
    } catch (const host::Exception& error) {
      message = error.status() == status ? error.what() : "wrong status";
    }
  });
  return message;
}

TEST_F(Init, RefusesBadSettingsOnEveryPe) {
  const auto expect_refusal = [&](const Variables& variables, int status, const std::string& text) {
    stop(variables);
    const std::string message = refusal(status);
    restart();
    EXPECT_NE(message.find(text), std::string::npos) << message;
  };
  const bool last = me == n - 1;
  expect_refusal({{"HEDDLE_HEAP_STEP", last ? "lots" : "1M"}}, NVSHMEMX_ERROR_INVALID_VALUE,
                 "HEDDLE_HEAP_STEP=\"lots\" is not valid");
  expect_refusal({{"HEDDLE_DOMAINS", std::to_string(n) + ",1"}}, NVSHMEMX_ERROR_INVALID_VALUE,
                 "HEDDLE_DOMAINS adds up");
  expect_refusal({{"HEDDLE_ROUTE", "bulk"}, {"HEDDLE_MAP_PEERS", "off"}}, NVSHMEMX_ERROR_NOT_SUPPORTED,
                 "HEDDLE_ROUTE=bulk cannot be had");
  if (n == 1) return;
  expect_refusal({{"HEDDLE_HEAP_STEP", last ? "2M" : "1M"}}, NVSHMEMX_ERROR_SYMMETRY,
                 "PE 0 has HEDDLE_HEAP_STEP=1M but PE " + std::to_string(n - 1) + " has HEDDLE_HEAP_STEP=2M");
  expect_refusal({{"HEDDLE_ROUTE", "network"}, {"NVSHMEM_REMOTE_TRANSPORT", "none"}},
                 NVSHMEMX_ERROR_NOT_SUPPORTED, "only the network between them");
}

TEST_F(Init, ReturnsItsStatusWhenThePesSettingsDiffer) {
  if (n == 1) GTEST_SKIP() << "needs a peer";
  stop({{"HEDDLE_HEAP_STEP", me == 0 ? "2M" : "1M"}});
  int provided = 0;
  int status = 0;
  stderr_of([&] { status = nvshmem_init_thread(NVSHMEM_THREAD_SINGLE, &provided); });
  restart();
  EXPECT_EQ(status, NVSHMEMX_ERROR_SYMMETRY);
}

TEST_F(Init, RefusesCodeOfAnotherProtocolByName) {
  constexpr uint32_t kFirstRelease = 0x880080;  // the sizes of two structs
  static int uploads = 0;
  for (const auto& [protocol, number] :
       {std::pair{kFirstRelease, 1U}, {abi::kProtocol + 1, abi::kProtocol + 1}}) {
    static abi::StateBlock block{};  // static, so that it lies in this program's file
    block = {protocol, [](const abi::State* /*state*/, void* /*stream*/) { return ++uploads; }};
    stop();
    if (me == n - 1) heddle_add_state_block(&block);
    const std::string message = refusal(NVSHMEMX_ERROR_NOT_SUPPORTED);
    heddle_remove_state_block(&block);
    restart();
    const std::string text = "runtime_test was built against another version of Heddle: it speaks protocol " +
                             std::to_string(number) + ", and this library protocol " +
                             std::to_string(abi::kProtocol);
    EXPECT_NE(message.find(text), std::string::npos) << message;
  }
  EXPECT_EQ(uploads, 0) << "its block may be of another size";
}

TEST_F(Init, ABadSettingLeavesTheChoiceOfBootstrapInForce) {
  const bool last = me == n - 1;
  stop({{"HEDDLE_BOOTSTRAP", "single"}, {"HEDDLE_HEAP_STEP", last ? "lots" : "1M"}});
  const std::string message = refusal(NVSHMEMX_ERROR_INVALID_VALUE);
  restart();
  EXPECT_EQ(message.find("is not valid") != std::string::npos, last) << message;
}

TEST_F(Init, ComparesValuesNotSpellingsAndPointsOutTypos) {
  stop({{"HEDDLE_FABRIC_THRESHOLD", me == 0 ? "1M" : "1024 kb"},
        {"HEDDLE_FLAG_BITS", "4"},
        {"HEDDLE_ROOTE", "peer"}});
  const std::string output = stderr_of(nvshmem_init);
  EXPECT_EQ(times_said(output, "HEDDLE_ROOTE is not a setting and is ignored. Did you mean HEDDLE_ROUTE?"),
            1);
  EXPECT_EQ(state_on_device().tuning.fabric, kMiB);
  EXPECT_EQ(state_on_device().epoch_mask, 0xfU);
}

TEST_F(Init, CapsTheBlocksOfHostCollectives) {
  if (n == 1) GTEST_SKIP() << "needs two PEs";
  const auto blocks_of_large_sum = [] {
    expect_large_sum(nvshmem_malloc(kLargeSumBytes));
    return host::last_call(NVSHMEM_TEAM_WORLD).last_block + 1;
  };
  EXPECT_GT(blocks_of_large_sum(), 1);
  restart({{"HEDDLE_MAX_BLOCKS", "1"}});
  EXPECT_EQ(blocks_of_large_sum(), 1);
}

TEST_F(Init, DomainsLeaveOtherHeapsUnmapped) {
  if (n == 1) GTEST_SKIP() << "needs two PEs";
  if (HAS_NETWORK == 0) GTEST_SKIP() << "built without UCX";
  restart({{"HEDDLE_DOMAINS", std::to_string(n - 1) + ",1"}, {"UCX_NET_DEVICES", "lo"}});
  void* block = nvshmem_malloc(64);
  for (int pe = 0; pe < n; ++pe) EXPECT_EQ(nvshmem_ptr(block, pe) != nullptr, (pe == n - 1) == (me == n - 1));
  expect_team(NVSHMEM_TEAM_SHARED, me == n - 1 ? std::vector{me} : pes(0, 1, n - 1));
  expect_team(NVSHMEMX_TEAM_NODE, pes(0, 1, n));
  EXPECT_EQ(team_on_device(NVSHMEM_TEAM_WORLD).routes, abi::kNetwork);
  EXPECT_EQ(team_on_device(NVSHMEM_TEAM_SHARED).routes & (abi::kMapped | abi::kNetwork), abi::kMapped);
}

using Leaks = OwnJob;

TEST_F(Leaks, NothingGrowsOverManySessions) {
  const auto run_sessions = [&](int count) {
    for (int round = 0; round < count; ++round) {
      restart({{"HEDDLE_HEAP_STEP", "2M"}});
      nvshmem_free(nvshmem_malloc(kMiB));
      nvshmem_malloc(3 * kMiB);
      nvshmem_team_destroy(split(NVSHMEM_TEAM_WORLD, 0, 2, (n + 1) / 2));
      split(NVSHMEM_TEAM_WORLD, 0, 1, n);
    }
    stop();
  };
  run_sessions(3);
  const int descriptors = open_descriptors();
  const int threads = running_threads();
  const size_t allocated = mallinfo2().uordblks;
  const int rounds = full() && emulated() && n <= 3 ? 300 : 10;
  run_sessions(rounds);
  const int descriptors_after = open_descriptors();
  const int threads_after = running_threads();
  const size_t allocated_after = mallinfo2().uordblks;
  restart();
  EXPECT_LE(descriptors_after, descriptors);
  EXPECT_LE(threads_after, threads);
  constexpr size_t kSlack = 256 << 10;  // the launcher's client and the driver keep caches of their own
  EXPECT_LE(allocated_after, allocated + kSlack);
}

}  // namespace
}  // namespace heddle::test
