// What the watcher concludes from the PEs' snapshots, in cases that a small job cannot stage.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

#include "base/error.hpp"
#include "runtime/diagnosis/disagreements.hpp"
#include "runtime/diagnosis/failures.hpp"
#include "runtime/diagnosis/stalls.hpp"

namespace heddle::runtime::diagnosis {
namespace {

/// Every PE waits in the same direct reduction on the world, each with its heap somewhere else.
JobSnapshot waiting_job(int pes) {
  std::vector<int> members(static_cast<size_t>(pes));
  std::iota(members.begin(), members.end(), 0);
  JobSnapshot job;
  for (const int pe : members) {
    Snapshot snapshot;
    snapshot.heap = uint64_t{1 + static_cast<unsigned>(pe)} << 32;
    WaitReport report{};
    report.waited_ms = 5000;
    report.call.kind = abi::Kind::reduce;
    report.call.algorithm = abi::Algorithm::direct;
    report.call.count = 100;
    report.call.dst = report.call.src = snapshot.heap + 512;
    snapshot.kernel_waits.push_back({report, members});
    job.emplace_back(snapshot);
  }
  return job;
}

abi::Call& call_of(JobSnapshot& job, int pe) { return job[pe]->kernel_waits[0].report.call; }

bool says(const std::optional<std::string>& text, const char* part) {
  return text && text->find(part) != std::string::npos;
}

TEST(Judgement, CallsThatCanStillMeetAreNoDisagreement) {
  JobSnapshot job = waiting_job(4);
  call_of(job, 0).scope = abi::Scope::warp;
  call_of(job, 1).epoch = 2;
  call_of(job, 1).count = 7;
  job[2].reset();
  EXPECT_EQ(find_disagreement(job), std::nullopt);

  job = waiting_job(2);
  for (const int pe : {0, 1}) call_of(job, pe).kind = abi::Kind::barrier;
  call_of(job, 0).staged = true;
  EXPECT_EQ(find_disagreement(job), std::nullopt);

  job = waiting_job(2);
  for (const int pe : {0, 1}) call_of(job, pe).kind = abi::Kind::broadcast;
  call_of(job, 0).src = 0;
  EXPECT_EQ(find_disagreement(job), std::nullopt);
}

TEST(Judgement, DisjointTeamsMayShareAHandle) {
  JobSnapshot job = waiting_job(4);
  for (int pe = 0; pe < 4; ++pe) {
    job[pe]->kernel_waits[0].members = {pe % 2, pe % 2 + 2};
    call_of(job, pe).count += static_cast<unsigned>(pe) % 2;
  }
  EXPECT_EQ(find_disagreement(job), std::nullopt);
  call_of(job, 3).staged = true;
  EXPECT_TRUE(says(find_disagreement(job), "PE 3: reduce("));
  EXPECT_TRUE(says(find_disagreement(job), "the same HEDDLE_STAGING_BYTES"));
}

TEST(Judgement, AHostWaitBlocksAKernelOnlyOnceItsGpuIsIdleWithoutHavingJoined) {
  JobSnapshot job = waiting_job(2);
  const abi::Call awaited = call_of(job, 1);
  job[0]->kernel_waits.clear();
  job[0]->host_wait = {"nvshmem_malloc(8)", {0, 1}, {1}, std::chrono::seconds(5)};
  EXPECT_FALSE(host_may_block_kernel(job)) << "PE 1's host may yet allocate";
  job[1]->host_awaits = 5;
  EXPECT_FALSE(host_may_block_kernel(job));
  job[1]->host_awaits = 0;
  EXPECT_TRUE(host_may_block_kernel(job));
  EXPECT_EQ(find_disagreement(job), std::nullopt);
  job[0]->gpu_drained = true;
  EXPECT_TRUE(says(find_disagreement(job), "PE 0: nvshmem_malloc(8)"));
  job[0]->last_calls = {{0, awaited}};
  EXPECT_EQ(find_disagreement(job), std::nullopt);
}

TEST(Judgement, AMemberInAnotherRoundOrBlockOfTheCallHasArrived) {
  JobSnapshot job = waiting_job(3);
  job[2]->kernel_waits.clear();
  call_of(job, 1).epoch = 1;
  const std::string report =
      "PEs 0, 1: waiting in reduce(NVSHMEM_TEAM_WORLD, count=100, type=bytes) at thread scope; PE 2 has not";
  EXPECT_TRUE(says(describe_stall(job), report.c_str())) << describe_stall(job);
  call_of(job, 0).last_block = call_of(job, 1).last_block = 99;
  job[1]->kernel_waits[0].report.channel = 64;
  EXPECT_TRUE(says(describe_stall(job), report.c_str())) << describe_stall(job);
  call_of(job, 1).count = 7;
  EXPECT_TRUE(says(describe_stall(job), "PEs 1, 2 have not arrived"));
}

TEST(Judgement, ReportsStayShortInTheLargestJob) {
  JobSnapshot job = waiting_job(abi::kMaxPes);
  job[500]->kernel_waits.clear();
  EXPECT_TRUE(says(describe_stall(job), "PEs 0-499, 501-1023: waiting in reduce("));
  EXPECT_TRUE(says(describe_stall(job), "PE 500 has not arrived"));
  for (int pe = 0; pe < 500; ++pe) call_of(job, pe).count = static_cast<unsigned>(pe);
  EXPECT_LT(describe_stall(job).size(), 4000U);
  EXPECT_LT(find_disagreement(job).value().size(), 4000U);
}

TEST(Judgement, SnapshotsSurviveTheWireAndNoneIsReadCutShort) {
  Snapshot snapshot = *waiting_job(3)[1];
  snapshot.host_wait = {"nvshmem_free(heap + 0)", {0, 1, 2}, {0}, std::chrono::seconds(2)};
  snapshot.host_call = "nvshmem_free";
  snapshot.gpu_drained = true;
  const std::string bytes = encode(snapshot);
  const Snapshot copy = decode_snapshot(bytes);
  EXPECT_TRUE(copy.gpu_drained);
  EXPECT_EQ(describe_stall({{}, copy, {}}), describe_stall({{}, snapshot, {}}));
  for (size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_THROW(decode_snapshot(bytes.substr(0, length)), Error);
  }
}

TEST(Judgement, AnyBytesInAFailureReportGiveAMessage) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    abi::FailureReport report{};
    std::generate_n(reinterpret_cast<unsigned char*>(&report), sizeof report, [&] { return random() % 24; });
    report.call.staged = false;
    report.fault =
        static_cast<abi::Fault>(1 + random() % (static_cast<uint32_t>(abi::Fault::global_exit) + 4));
    const Verdict verdict = explain_failure(report, abi::State{});
    EXPECT_EQ(verdict.message.back(), '.') << verdict.message;
    EXPECT_TRUE(verdict.exit_status == 1 || report.fault == abi::Fault::global_exit);
  }
}

/// What a kernel writes in `tick`, of a wait on channel 307 of team 900.
abi::WaitSlot slot_of(uint32_t since, uint32_t tick, const abi::Call& call) {
  const auto word = [&](uint32_t payload) { return uint64_t{tick} << 32 | payload; };
  const abi::WaitHead head{900, static_cast<uint32_t>(abi::Awaited::member), 307};
  abi::WaitSlot slot{word(since), word(std::bit_cast<uint32_t>(head)), {}};
  std::ranges::transform(std::bit_cast<std::array<uint32_t, sizeof call / 4>>(call), slot.detail, word);
  return slot;
}

TEST(WaitSlots, CountOnlyWhenWholeAndOnlyWhileTheyAreRewritten) {
  abi::Call call{};
  call.count = uint64_t{3} << 40;
  abi::Reports reports{};
  WaitTracker tracker;
  const Clock::time_point now = Clock::now();
  constexpr uint32_t kBeforeTheWrap = -499;

  reports.waits[3] = slot_of(kBeforeTheWrap, 501, call);
  reports.waits[3].detail[9] = slot_of(kBeforeTheWrap, 499, call).detail[9];
  tracker.read(reports, now);
  EXPECT_TRUE(tracker.live().empty());

  reports.waits[3] = slot_of(kBeforeTheWrap, 501, call);
  tracker.read(reports, now);
  ASSERT_EQ(tracker.live().size(), 1U);
  const WaitReport report = tracker.live()[0];
  EXPECT_EQ(std::tuple(report.team, report.channel, report.rank), std::tuple(900, 307, -1));
  EXPECT_EQ(report.waited_ms, 1046U);
  EXPECT_EQ(report.call.count, call.count);

  tracker.read(reports, now + 2 * WaitTracker::kSilence);
  EXPECT_TRUE(tracker.live().empty());
}

TEST(WaitsForTheProxy, CountFromWhenTheRingLastAdvancedAndOnlyWhileOneWaits) {
  using namespace std::chrono_literals;
  const auto ring = std::make_unique<abi::Ring>();
  const abi::Reports reports{};
  ring->awaited_pe = 5;
  WaitTracker tracker;
  Clock::time_point now = Clock::now();
  const auto waited_after = [&](int ticks, bool awaited, uint32_t advance) {
    for (int tick = 0; tick < ticks; ++tick, now += 100ms, ring->retired += advance) {
      ring->is_awaited |= awaited ? 1 : 0;
      tracker.read(reports, now);
      tracker.read(*ring, now);
    }
    return tracker.live().empty() ? 0 : tracker.live()[0].waited_ms;
  };
  EXPECT_EQ(waited_after(20, false, 0), 0U);
  EXPECT_EQ(waited_after(20, true, 1), 0U);
  ASSERT_EQ(waited_after(11, true, 0), 1000U);
  EXPECT_EQ(tracker.live()[0].rank, 5);
  EXPECT_EQ(waited_after(20, false, 0), 0U);
  EXPECT_EQ(waited_after(4, true, 0), 300U);
}

// Or a trace would show a stuck call ahead of those that finished before it.
TEST(WaitSlots, NeverOverstateAWait) {
  constexpr uint64_t kMillisecond = 1'000'000;
  const auto tick_at = [](uint64_t ns) { return static_cast<uint32_t>(ns >> abi::kTickShift) | 1U; };
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const uint64_t start = random() >> 2;
    const uint64_t length = 200 * kMillisecond + random() % (1000 * kMillisecond);
    abi::Reports reports{};
    reports.waits[0] = slot_of(tick_at(start), tick_at(start + length), {});
    WaitTracker tracker;
    tracker.read(reports, Clock::now());
    const uint64_t reported = tracker.live().at(0).waited_ms * kMillisecond;
    ASSERT_LE(reported, length) << "from " << start;
    ASSERT_GE(reported + 6 * kMillisecond, length) << "from " << start;
  }
}

}  // namespace
}  // namespace heddle::runtime::diagnosis
