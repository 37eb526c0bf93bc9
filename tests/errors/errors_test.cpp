// Every mistake gets a message that names it, and every PE the right exit status.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tests/errors/jobs.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

constexpr const char* kAllFail = "1 1 1";
constexpr const char* kAllPass = "0 0 0";
constexpr const char* kKernelEnded = "Heddle ended this kernel";

bool has_network() { return access(program("../lib/heddle/heddle_ucx.so").c_str(), F_OK) == 0; }
Words two_domains() { return {"HEDDLE_DOMAINS=1,2", "UCX_TLS=tcp", "UCX_NET_DEVICES=lo"}; }

TEST(Arguments, InKernels) {
  expect_all({
      {"none", kAllPass, {"PE 2 finished"}, 0},
      {"kernel: pe", kAllFail, {"PE 1: in a kernel, put(pe=3, bytes=4)", "Pass a PE from 0 to 2"}},
      {"kernel: negative pe", kAllFail, {"PE 1: in a kernel, atomic(pe=-1): PE -1 is out of range"}},
      {"kernel: root",
       kAllFail,
       {"broadcast(NVSHMEM_TEAM_WORLD, count=", "root 3 is out of range", "0 to 2"}},
      {"kernel: put outside",
       kAllFail,
       {"PE 1: ", "the destination 0x", "outside the symmetric heap", "nvshmem_malloc"}},
      {"kernel: get outside", kAllFail, {"get(pe=0", "the source 0x", "outside the symmetric heap"}},
      {"kernel: reduce from null", kAllFail, {"PE 1: ", "op=sum) at block scope: the source 0x0 is"}},
      {"kernel: reduce past the end",
       kAllFail,
       {"PE 1: in a kernel, reduce(", "1099511627776 bytes runs past the end"}},
      {"kernel: past the end", kAllFail, {"with 1099511627776 bytes runs past the end"}},
      {"kernel: alltoallv overflow",
       kAllFail,
       {"rank 2 would end at element 12, and the destination holds 11"}},
      {"kernel: long alltoallv overflow",
       kAllFail,
       {"rank 2 would end at element 900, and the destination holds 899"}},
      {"kernel: count overflows", kAllFail, {"fcollect(", "over 2^52 bytes runs past the end"}},
      {"kernel: destroyed team", kAllFail, {"PE 1: in a kernel, barrier(team 9)", "it was destroyed"}},
      {"kernel: no member", kAllFail, {"PE 2: ", "NVSHMEM_TEAM_INVALID is not a team", "skip the call"}},
      {"kernel: wild team", kAllFail, {"team 123456 is not a team"}},
      {"kernel: channel", kAllFail, {"channel 256 does not exist"}},
      {"kernel: overlap", kAllFail, {"reduce(", "overlap. Use separate buffers, or the same address"}},
      {"kernel: misaligned", kAllFail, {"the variable 0x", "not aligned to 8 bytes"}},
      {"kernel: signal operator", kAllFail, {"77 is not a signal operator"}},
      {"kernel: comparison", kAllFail, {"-2 is not a comparison"}},
  });
}

TEST(Arguments, OfAPutAndItsSignalAcrossTheNetwork) {
  if (!has_network()) GTEST_SKIP() << "built without UCX";
  expect_all({
      {"put and signal: operator", kAllFail, {"77 is not a signal operator"}, 1, two_domains()},
      {"put and signal: signal", kAllFail, {"the signal 0x0 is a null pointer"}, 1, two_domains()},
      {"put and signal: data", kAllFail, {"put_signal(pe=0", "the destination 0x0"}, 1, two_domains()},
      {"put and signal: pe", kAllFail, {"put_signal(pe=3", "PE 3 is out of range"}, 1, two_domains()},
  });
}

TEST(Arguments, ASingleWordIsCheckedToTheByte) {
  expect_all({
      {"kernel: word before the heap", kAllFail, {"put(pe=0", "outside the symmetric heap"}},
      {"kernel: last word", kAllPass, {"PE 1 finished"}, 0},
      {"kernel: word behind the heap", kAllFail, {"put(pe=0", "runs past the end"}},
      {"kernel: word far off", kAllFail, {"atomic(pe=0", "outside the symmetric heap"}},
  });
}

TEST(Arguments, BuffersThatShareAnElementAreRefused) {
  const std::string apart = "overlap. Use separate buffers.";
  expect_all({
      {"kernel: pull in place", kAllFail, {"reduce(", "an algorithm other than heddle::Pull"}},
      {"kernel: alltoalls in place", kAllFail, {"in a kernel, alltoalls(", apart}},
      {"kernel: alltoalls interleaved", kAllPass, {"PE 1 finished"}, 0},
      {"kernel: alltoallv overlap", kAllFail, {"PE 1: in a kernel, alltoallv(", apart}},
      {"kernel: long alltoallv overlap", kAllFail, {"PE 1: in a kernel, alltoallv(", apart}},
      {"kernel: alltoallv adjacent", kAllPass, {"PE 1 finished"}, 0},
      {"host: alltoalls in place", kAllPass, {"nvshmem_float_alltoalls: ", apart, "PE 1 got status 1"}, 3},
      {"host: alltoalls interleaved", kAllPass, {"PE 1 finished"}, 0},
  });
}

TEST(Channels, MisuseIsNamed) {
  const std::string in_round = "PE 1: in a kernel, a round of the mailbox(NVSHMEM_TEAM_WORLD)";
  expect_all({
      {"channel: two blocks", kAllFail, {"PE 1: in a kernel, reduce(", "two calls overlap on channel 0"}},
      {"channel: abandoned", kAllFail, {"PE 1: in a kernel, barrier(", "an arrive that no wait completed"}},
      // On a team of one, so that no wait notices.
      {"channel: abandoned, long",
       kAllFail,
       {"PE 1: in a kernel, reduce(", "an arrive that no wait completed"}},
      // Neither block would ever close the channel.
      {"channel: held twice", kAllFail, {"PE 1: in a kernel, reduce(", "two calls overlap on channel 0"}},
      {"channel: held twice, long",
       kAllFail,
       {"PE 1: in a kernel, reduce(", "two calls overlap on channel 0"}},
      {"channel: wait first", kAllFail, {"PE 1: in a kernel, ", "wait was called with no arrive"}},
      {"channel: arrive twice", kAllFail, {"PE 1: in a kernel, ", "After arrive, call wait"}},
      {"channel: last index", kAllPass, {"PE 1 finished"}, 0},
      {"channel: index", kAllFail, {in_round, "the value would end at line ", "ask for more mailbox"}},
      {"channel: member", kAllFail, {in_round, "member 3 is out of range", "0 to 2"}},
      {"channel: negative member", kAllFail, {in_round, "member -1 is out of range"}},
  });
}

TEST(Streams, CallsThatNoOrderHoldsApartOrThatDoNotMatchAreNamed) {
  expect_all({
      {"graphs: two sums", kAllFail, {"PE 1: ", "reduce(", "two calls overlap on this team: a graph"}},
      {"graphs: two receives",
       kAllFail,
       {"PE 1: ", "receive(pe=0", "another such call with that PE is running"}},
      {"pair: size", kAllFail, {"PE 0: ", "receive(pe=1, bytes=16)", "PE 1 sends 32 bytes"}},
      {"pair: many lanes", kAllFail, {"PE 0: ", "PE 1 sends 16 bytes"}},
      {"pair: team", kAllFail, {"PE 0: ", "PE 1 sends on team 9"}},
      {"pair: no send", kAllFail, {"waiting in a receive for PE 1 to send"}, -1, {"HEDDLE_TIMEOUT=1"}},
      {"differ: memory on a stream",
       kAllFail,
       {"as direct through scratch", "symmetric on all members or on none"}},
  });
}

TEST(Channels, WhatACallNamesMustReachTheTeam) {
  if (!has_network()) GTEST_SKIP() << "built without UCX";
  expect_all({
      {"named: routes",
       kAllFail,
       {"PE 1: in a kernel, barrier(", "Add heddle::route::network"},
       1,
       two_domains()},
      {"named: routes of values",
       kAllFail,
       {"PE 1: in a kernel, reduce(", "Add heddle::route::network"},
       1,
       two_domains()},
      {"named: one shot",
       kAllFail,
       {"PE 1: in a kernel, reduce(", "need members that map each other"},
       1,
       two_domains()},
  });
}

TEST(Atomics, ThatNothingMakesSafeAreWarnedOf) {
  if (!emulated()) GTEST_SKIP() << "needs GPUs without native atomics";
  expect_all({{"none",
               kAllPass,
               {"can lose updates", "PEs 0 and 1", "HEDDLE_NETWORK is off"},
               1,
               {"HEDDLE_EMULATE_PEER_ATOMICS=off", "HEDDLE_NETWORK=off"}}});
}

TEST(Arguments, OnTheHost) {
  const std::string invalid = "PE 1 got status 1";
  expect_all({
      {"host: pe", kAllFail, {"PE 1: nvshmem_putmem: PE 3 is out of range", "0 to 2"}},
      {"host: put outside",
       kAllFail,
       {"PE 1: nvshmemx_putmem_on_stream: dest", "outside the symmetric heap"}},
      {"host: past the end", kAllFail, {"nvshmem_getmem: source", "1099511627776", "runs past the end"}},
      {"host: destroy twice", kAllFail, {"nvshmem_team_destroy: team 9", "it was destroyed"}},
      {"host: double free", kAllFail, {"nvshmem_free: 0x", "double free"}},
      {"host: free inside", kAllFail, {"nvshmem_free: 0x", "4 bytes inside a block"}},
      // These return a status, and the job goes on.
      {"host: root", kAllPass, {"nvshmem_float_broadcast: root 3 is out of range", invalid}, 3},
      {"host: gather outside",
       kAllPass,
       {"nvshmem_float_fcollect: dest", "outside the symmetric", invalid},
       3},
      {"host: overlap", kAllPass, {"nvshmemx_float_sum_reduce_on_stream: ", "overlap", invalid}, 3},
      {"host: destroyed team", kAllPass, {"nvshmem_barrier: team 9", "it was destroyed", invalid}, 3},
      {"host: launch too large",
       kAllPass,
       {"1048576 blocks is too large to be resident", "PE 1 got status 6"},
       3},
  });
}

TEST(Disagreement, EndsTheJobWithBothSidesNamed) {
  const std::string sum = "reduce(NVSHMEM_TEAM_WORLD, count=4, type=float, op=sum)";
  const std::string barrier = "barrier(NVSHMEM_TEAM_WORLD)";
  expect_all({
      {"differ: malloc", kAllFail, {"nvshmem_malloc(1024)", "nvshmem_malloc(2048)"}},
      {"differ: free", kAllFail, {"nvshmem_free(heap + "}},
      {"differ: free and split", kAllFail, {"nvshmem_free(", "nvshmem_team_split_strided("}},
      {"differ: triple",
       kAllFail,
       {"PE 0 passes start 0, stride 1, size 3", "PE 1, but that PE passes start 0, stride 1, size 2"}},
      {"differ: team size", kAllFail, {"nvshmemx_team_init: for id 7, PE ", "passes npes = "}},
      {"differ: team index", kAllFail, {"nvshmemx_team_init: for id 7, PEs ", "both pass index 0"}},
      {"differ: malloc and barrier", kAllFail, {"PE 1: nvshmem_malloc(8)", barrier + " from the host"}},
      {"differ: finalize and kernel", kAllFail, {"PE 1: nvshmem_finalize()", barrier + " at block scope"}},
      {"differ: call", kAllFail, {"on the call", "PEs 0, 2: " + barrier, "PE 1: " + sum}},
      {"differ: count",
       kAllFail,
       {"on the count", "PEs 0, 2: " + sum, "PE 1: reduce(NVSHMEM_TEAM_WORLD, count=8"}},
      {"differ: large count", kAllFail, {"on the count", "PEs 0, 2: " + sum, "count=262144"}},
      {"differ: type", kAllFail, {"on the type", "PEs 0, 2: " + sum, "type=int32"}},
      {"differ: operator", kAllFail, {"on the operator", "PEs 0, 2: " + sum, "op=max"}},
      {"differ: root", kAllFail, {"on the root", "root=0", "root=1"}},
      {"differ: scope", kAllFail, {"on the algorithm", "at block scope, as ", "at thread scope, as direct"}},
      {"differ: buffers", kAllFail, {"on the buffers", "destination at heap offset", "same offsets"}},
      {"differ: private buffers",
       kAllFail,
       {"on the algorithm", "as direct", "as two_shot", "symmetric on all members or on none"}},
      {"differ: on the host", kAllFail, {"on the count", "PE 1: fcollect(", "from the host or on a stream"}},
      {"differ: late, in a subteam",
       kAllFail,
       {"PE 1: reduce(team 9, count=8", "PE 2: reduce(team 9, count=4"}},
  });
}

TEST(Stalls, AreReportedOnceAndTimeOutOnRequest) {
  const Words report{"HEDDLE_STALL_REPORT=1"};
  const Words timeout{"HEDDLE_TIMEOUT=1.5"};
  const std::string in_barrier = "waiting in barrier(NVSHMEM_TEAM_WORLD) at block scope; ";
  expect_all({
      {"slow: host",
       kAllPass,
       {"PEs 0, 2: " + in_barrier + "PE 1 has not arrived", "PE 1: the host is in the program's own code",
        "the last collective was broadcast(NVSHMEM_TEAM_WORLD", "It keeps waiting"},
       1,
       report},
      {"slow: malloc",
       kAllPass,
       {"PEs 0, 2: waiting on the host in nvshmem_malloc(1024); PE 1 has not"},
       1,
       report},
      {"slow: kernel before malloc", kAllPass, {}, 0},
      {"slow: host beside its kernel", kAllPass, {}, 0},
      {"none",
       kAllPass,
       {"HEDDLE_STALL_REPORT is 1 ms, but acts as 200 ms"},
       -1,
       {"HEDDLE_STALL_REPORT=1ms"}},
      {"stuck: two threads", kAllFail, {"PEs 0-2: several host threads"}, 1, timeout},
      {"stuck: wide grid",
       kAllFail,
       {"PEs 0, 2: waiting in reduce(", "at grid scope; PE 1 has not arrived"},
       1,
       {"HEDDLE_TIMEOUT=4"}},

      {"stuck: barrier",
       kAllFail,
       {"HEDDLE_TIMEOUT ends the job", "PEs 0, 2: " + in_barrier, kKernelEnded},
       1,
       timeout},
      {"stuck: signal", kAllFail, {"PE 1: waiting in wait_until", "seen 3, wanted >= 5"}, 1, timeout},
      {"stuck: team",
       kAllFail,
       {"nvshmemx_team_init: still waiting for the others of 3 PEs with id 7"},
       1,
       timeout},
      {"stuck: two teams",
       kAllFail,
       {"PEs 0, 2: " + in_barrier, "PE 1: waiting in barrier(team 9)"},
       1,
       timeout},
  });
}

TEST(Stalls, AndDisagreementsAreNamedAcrossTheNetwork) {
  if (!has_network()) GTEST_SKIP() << "built without UCX";
  const Words network = two_domains();
  Words timeout = network;
  timeout.emplace_back("HEDDLE_TIMEOUT=5");
  Words report = network;
  report.emplace_back("HEDDLE_STALL_REPORT=1");
  // Alone: while a client of an MPS server is stopped, no other can end its kernels.
  for (const char* const mistake :
       {"slow: stopped target", "slow: stopped target of a get", "slow: stopped target and full ring"})
    expect_all({{mistake, kAllPass, {"PE 0: waiting for an answer from PE 2 over the network"}, 1, report}});
  expect_all({
      {"stuck: barrier", kAllFail, {"PEs 0, 2: waiting in barrier(", "PE 1 has not arrived"}, 1, timeout},
      {"differ: count", kAllFail, {"on the count", "PE 1: reduce(NVSHMEM_TEAM_WORLD, count=8"}, 1, network},
  });
}

TEST(Stalls, AnotherPeReportsWhenPe0IsStopped) {
  if (!full()) GTEST_SKIP() << "only in the full run";
  expect_all({{"slow: stopped PE 0",
               kAllPass,
               {"PEs 1, 2: waiting in barrier(", "PE 0 has not arrived", "PE 0: no answer"},
               1,
               {"HEDDLE_STALL_REPORT=1"}}});
}

TEST(DeadPeer, EndsTheOthersAndTheirKernels) {
  std::vector<Case> cases{
      {"dies: before barrier", "1 137 1", {"PE 1 (process ", "has died", kKernelEnded}},
      {"dies: beside launches", "1 137 1", {"PE 1 (process ", "ended this kernel and all others"}},
      {"dies: PE 0", "137 1 1", {"PE 0 (process ", "has died", kKernelEnded}},
      {"dies: in malloc", "1 142 1", {"nvshmem_malloc(1024): PE 1 (process ", "has died"}},
      {"leaves: before barrier",
       "1 0 1",
       {"PE 1 (process ", "without calling nvshmem_finalize", kKernelEnded}},
      // A process that never joined cannot be watched, so only the time limit tells.
      {"dies: before init",
       "1 4 1",
       {"PE 1 of 3 did not join", "looks like a slow one"},
       -1,
       {"HEDDLE_TIMEOUT=0.1"}},
  };
  // On a GPU these could wedge the MPS server.
  if (emulated()) {
    cases.push_back({"dies: in kernel", "1 137 1", {"PE 1 (process ", "has died", kKernelEnded}});
    cases.push_back(
        {"dies: beside long kernels", "1 137 1", {"PE 1 (process ", "ended this kernel and all others"}});
  }
  expect_all(cases);
}

TEST(Teardown, AnExitWithZeroIsSilent) {
  for (const char* exit : {"host: all exit 0", "host: exit 0 beside kernels"}) {
    const Outcome outcome = run_job({.command = {program("errors_program"), "3", exit}});
    EXPECT_TRUE(ended_with(outcome, 0, {"statuses: 0 0 0."}));
    EXPECT_EQ(occurrences(outcome, "eddle"), 0U) << outcome.output;
  }
}

TEST(Teardown, AnExceptionReachesItsHandlerAndThenEndsTheJobOrLetsItGoOn) {
  const std::string handled = "PE 1 handles bad input";
  expect_all({
      {"throws: and exits", "1 6 1", {handled, "PE 1 (process ", "An exception had unwound past"}},
      {"throws: and lingers", kAllFail, {handled, "PE 1: nvshmem_free("}},
      {"throws: and finalizes", kAllFail, {handled, "PE 1: nvshmem_free("}},
      {"throws: and goes on", kAllPass, {handled, "PE 1 finished"}, 0},
      {"throws: past a team and goes on", kAllPass, {"bad input", "PE 1 finished"}, 0},
      {"throws: all", kAllPass, {handled, "PE 1 finished"}, 0},
      {"throws: all past the session", "6 6 6", {handled, "PE 1 got status 0"}, 0},
  });
}

TEST(Teardown, ForksNestedInitsAndCapturesLeaveTheJobWholeOrAreNamed) {
  expect_all({
      {"fork: finalizes", kAllPass, {"PE 1 got status 0", "PE 1 finished"}, 0},
      {"fork: communicates",
       kAllPass,
       {"nvshmem_barrier_all: called in a forked child", "PE 1 got status 1"}},
      {"init: another rank",
       kAllPass,
       {"is PE 1 of 3 already, and cannot be PE 0 of 2", "PE 1 got status 1"}},
      {"init: the same rank", kAllPass, {"PE 1 got status 0", "PE 1 finished"}, 0},
      {"destroy while capturing", kAllFail, {"nvshmem_team_destroy: ", "while a graph is captured"}},
  });
}

TEST(Teardown, AResetBeforeFinalizeIsNamedAndCrashesNothing) {
  const std::string remedy = "Call cudaDeviceReset only after nvshmem_finalize";
  expect_all({
      {"reset: then finalize", kAllFail, {"PE 1: nvshmem_finalize: ", remedy}},
      {"reset: then CUDA", kAllFail, {"PE 1: nvshmem_barrier_all: ", remedy}},
      {"reset: all, then exit", kAllPass, {}, 0},
      {"reset: between jobs", kAllPass, {"PE 1 finished"}, 0},
  });
}

TEST(Teardown, AKernelAssertsOnceForAllItsThreads) {
  const std::vector<Outcome> outcomes =
      run_jobs({{.command = {program("errors_program"), "3", "before init: kernel"}},
                {.command = {program("errors_program"), "3", "kernel: overlap"}}});
  EXPECT_EQ(occurrences(outcomes[0], "before nvshmem_init had finished"), 3U) << outcomes[0].output;
  // At most a PE's own kernel, and the one that closes its context.
  EXPECT_GE(occurrences(outcomes[1], kKernelEnded), 1U) << outcomes[1].output;
  EXPECT_LE(occurrences(outcomes[1], kKernelEnded), 6U) << outcomes[1].output;
}

TEST(Teardown, GivesTheRightStatusAndClearErrors) {
  const std::string outside_job = "before nvshmem_init had finished or after nvshmem_finalize";
  expect_all({
      {"leaves: all", kAllPass, {}, 0},
      {"leaves: all with 5", "5 5 5", {}, 0},
      {"host: exit 7", "7 7 7", {"PE 1: nvshmem_global_exit(7)", kKernelEnded}},
      {"kernel: exit 7", "7 7 7", {"PE 1: a kernel called nvshmem_global_exit(7)"}},
      {"kernel: exit 0", kAllPass, {"PE 1: a kernel called nvshmem_global_exit(0)"}},
      {"finalize twice", kAllPass, {"nvshmem_finalize: there is no init left", "PE 1 finished"}, -1},
      {"before init: host", kAllFail, {"nvshmem_barrier_all: called before nvshmem_init"}, -1},
      {"before init: kernel", kAllFail, {outside_job}, 0},
      {"after finalize: host", kAllFail, {"nvshmem_malloc: called after nvshmem_finalize"}, -1},
      {"after finalize: status",
       kAllPass,
       {"nvshmem_barrier: called after nvshmem_finalize", "got status 1"},
       -1},
      {"after finalize: kernel", kAllFail, {outside_job}, 0},
      {"init again", kAllFail, {"the PEs disagree on the count"}},
  });
}

/// A launcher may end the job before Heddle can name the PE; a PE that merely leaves it does not notice.
void expect_launched_jobs_to_end(const std::string& launcher, const Words& environment) {
  if (launcher.empty()) GTEST_SKIP() << "this launcher is not installed";
  const auto job = [&](const char* mistake) {
    return Job{.command = {launcher, "-n", "3", program("errors_program"), "0", mistake},
               .environment = environment,
               .timeout_seconds = 60};
  };
  std::vector<Job> jobs{job("differ: count"), job("kernel: exit 7"), job("leaves: before barrier")};
  // The launcher kills the other PEs while their kernels run, which is safe only on the emulator.
  if (emulated()) jobs.insert(jobs.end(), {job("dies: before barrier"), job("dies: in kernel")});
  const std::vector<Outcome> outcomes = run_jobs(jobs);
  EXPECT_TRUE(ended_with(outcomes[0], 1, {"the PEs disagree on the count"}));
  EXPECT_TRUE(ended_with(outcomes[1], 7, {"nvshmem_global_exit(7)"}));
  EXPECT_TRUE(ended_with(outcomes[2], kAnyFailure, {"PE 1 (process ", "without calling nvshmem_finalize"}));
  for (size_t i = 3; i < jobs.size(); ++i)
    EXPECT_TRUE(ended_with(outcomes[i], kAnyFailure)) << jobs[i].command.back();
}

TEST(Launched, UnderPmix) { expect_launched_jobs_to_end(mpirun(), {}); }

TEST(Launched, UnderMpi) {
  if (!full()) GTEST_SKIP() << "only in the full run";
  expect_launched_jobs_to_end(mpirun(), {"NVSHMEM_BOOTSTRAP=MPI"});
}

TEST(Launched, UnderPmi) {
  if (!full()) GTEST_SKIP() << "only in the full run";
  expect_launched_jobs_to_end(hydra(), {});
}

TEST(Containers, TwoJobsRunWithLittleAndLeaveNothing) {
  const Words sandbox{"unshare", "--user", "--map-root-user", "--net", "--mount", "sh", "-ec"};
  const std::string confine = "ip link set lo up; mount -t tmpfs -o size=64k none /dev/shm; cd /dev/shm; ";
  Job probe{.command = sandbox};
  probe.command.push_back(confine + "command -v setpriv");
  if (run_job(probe).exit_code != 0) GTEST_SKIP() << "namespaces cannot be made here";
  if (!emulated()) GTEST_SKIP() << "MPS needs /dev/shm itself";

  // The second job is killed, and must not disturb the first.
  Job job{.command = sandbox};
  job.command.push_back(
      confine +
      "export TMPDIR=/dev/shm; run() { setpriv --bounding-set=-sys_ptrace \"$0\" 3 \"$1\"; };"
      "run untraceable & run 'dies: in kernel'; wait;"
      "echo \"files: $(ls -A | wc -l), sockets: $(tail -n +2 /proc/net/unix | wc -l).\"");
  job.command.push_back(program("errors_program"));
  EXPECT_TRUE(
      ended_with(run_job(job), 0, {"statuses: 0 0 0.", "statuses: 1 137 1.", "files: 0, sockets: 0."}));
}

class FailingDriver : public testing::TestWithParam<const char*> {
 protected:
  static Job job(int nth) {
    return {.command = {program("errors_failing_driver"), "3", "any,nth=" + std::to_string(nth)},
            .environment = {std::string("HEDDLE_EMULATE=") + GetParam(), "HEDDLE_TIMEOUT=50",
                            "HEDDLE_EMULATE_MEMORY=256M", "HEDDLE_HEAP_STEP=4M", "HEDDLE_ALGORITHM=direct"}};
  }
};

TEST_P(FailingDriver, EachCallInTurnGivesAFallbackOrACleanError) {
  if (!emulated()) GTEST_SKIP() << "only the emulator injects failures";
  const Outcome clean = run_job(job(1'000'000));
  ASSERT_TRUE(ended_with(clean, 0, {"statuses: 0 0 0.", "got: 1111", " calls, 0 failed"}));
  const size_t line = clean.output.rfind('\n', clean.output.find(" calls, ")) + 1;
  const auto calls = static_cast<int>(std::strtol(&clean.output[line], nullptr, 10));
  ASSERT_GT(calls, 50);

  std::vector<Job> jobs;
  const int step = full() ? 1 : 23;
  for (int nth = 1 + static_cast<int>(seed() % step); nth <= calls; nth += step) jobs.push_back(job(nth));
  const std::vector<Outcome> outcomes = run_jobs(jobs, 2);
  size_t injected = 0;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    SCOPED_TRACE(jobs[i].command.back() + "\n" + outcome.output);
    EXPECT_EQ(occurrences(outcome, "heddle emulator: "), 0U);
    injected += 1 - occurrences(outcome, " 0 failed");
    if (occurrences(outcome, "statuses: 1 1 1.") == 1) {
      EXPECT_TRUE(ended_with(outcome, 0, {"heddle: PE ", " failed with "}));
      continue;
    }
    const testing::AssertionResult passed = ended_with(outcome, 0, {"statuses: 0 0 0.", "got: "});
    EXPECT_TRUE(passed);
    if (!passed) continue;
    const std::string got = outcome.output.substr(outcome.output.find("got: "), 9);
    EXPECT_EQ(occurrences(outcome, got), 3U);
    EXPECT_TRUE(got == "got: 1111" || occurrences(outcome, "heddle: PE 1: ") > 0);
  }
  // How often a PE polls varies from run to run, so the very last calls may not come.
  EXPECT_GT(injected, jobs.size() * 3 / 4);
}

INSTANTIATE_TEST_SUITE_P(Machines, FailingDriver, testing::Values("pcie", "nvswitch", "nvl72"));

}  // namespace
}  // namespace heddle::test
