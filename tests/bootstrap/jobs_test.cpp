// Whole jobs under every launcher: how they start, and what they print when they end badly.
#include <unistd.h>

#include "tests/support/child_job.hpp"

namespace heddle::test {
namespace {

using Words = std::vector<std::string>;

Outcome run(const Words& command, const Words& environment = {}) {
  return run_job({.command = command, .environment = environment});
}

/// By unique id, so that no launcher ends the job on the control plane's behalf.
Outcome forked(const std::string& scenario, const Words& places, const Words& environment = {}) {
  Words command{PEER, scenario};
  command.insert(command.end(), places.begin(), places.end());
  return run(command, environment);
}

testing::AssertionResult said_once(const Outcome& outcome, const Words& texts) {
  if (occurrences(outcome, "heddle: ") != 1)
    return testing::AssertionFailure() << "not one message:\n" << outcome.output;
  return ended_with(outcome, 0, texts);
}

bool full() { return std::getenv("HEDDLE_TEST_FULL") != nullptr; }

TEST(Single, RunsWithoutALauncher) {
  EXPECT_TRUE(ended_with(run({PEER, "everything"}), 0, {"passed on 1 PEs under single process"}));
  EXPECT_TRUE(ended_with(run({PEER, "rounds"}), 0, {"passed"}));
  EXPECT_TRUE(
      ended_with(run({PEER, "nothing"}, {"SLURM_NTASKS=4", "SLURM_STEP_NUM_TASKS=1"}), 0, {"passed"}));
}

TEST(Single, RefusesToStandInForSeveralTasks) {
  for (const std::string setting :
       {"OMPI_COMM_WORLD_SIZE=2", "SLURM_STEP_NUM_TASKS=4", "PMI_SIZE=3", "WORLD_SIZE=8"}) {
    EXPECT_TRUE(ended_with(run({PEER, "nothing"}, {setting}), 1, {setting + " shows several tasks"}));
  }
  EXPECT_TRUE(ended_with(run({PEER, "nothing"}, {"PMI_FD=99", "PMI_RANK=0", "PMI_SIZE=2"}), 1,
                         {"PMI_FD is not an open socket"}));
}

TEST(UniqueId, RunsEveryCall) {
  EXPECT_TRUE(ended_with(forked("everything", {"5"}), 0,
                         {"passed on 5 PEs under unique id", "statuses: 0 0 0 0 0."}));
  EXPECT_TRUE(ended_with(forked("waiting", {"3"}), 0, {"statuses: 0 0 0."}));
}

TEST(UniqueId, LeaksNothingInThreeHundredRounds) {
  EXPECT_TRUE(ended_with(forked("rounds", {"3"}), 0, {"statuses: 0 0 0."}));
}

TEST(UniqueId, TakesFewDescriptorsInALargeJob) {
  const std::string pes = full() ? "256" : "72";
  EXPECT_TRUE(ended_with(forked("scale", {pes}), 0, {"passed on " + pes + " PEs"}));
}

TEST(UniqueId, NamesBadRanksAndSizes) {
  EXPECT_TRUE(
      ended_with(forked("nothing", {"0/2", "0/2"}), 0, {"two processes passed rank 0", "statuses: 1 1."}));
  EXPECT_TRUE(ended_with(forked("nothing", {"0/2", "1/3"}), 0, {"passed nranks = ", "statuses: 1 1."}));
  EXPECT_TRUE(ended_with(forked("nothing", {"2/2"}), 0, {"rank 2 is not in a job of 2 PEs", "statuses: 1."}));
  EXPECT_TRUE(ended_with(forked("nothing", {"0/1025"}), 0, {"at most 1024", "statuses: 1."}));
}

TEST(UniqueId, NamesThePeThatNeverJoins) {
  EXPECT_TRUE(ended_with(forked("nothing", {"0/2"}, {"HEDDLE_TEST_TIMEOUT_MS=200"}), 0,
                         {"PE 1 of 2 did not join within 0.2 s", "statuses: 1."}));
}

TEST(UniqueId, WarnsOfALatePeAndGoesOn) {
  EXPECT_TRUE(
      said_once(forked("joins late", {"2"}, {"HEDDLE_TEST_STALL_MS=300"}),
                {"warning: PE 1 of 2 did not join within 0.3 s", "looks like a slow one", "statuses: 0 0."}));
}

// In these no time limit is set, so only word of the death can end the job.
TEST(UniqueId, NamesThePeThatDiesWhileJoining) {
  EXPECT_TRUE(said_once(forked("dies while it waits", {"0/3", "1/3"}),
                        {"PE 1 has died or given up while the job was starting", "statuses: 1 killed."}));
  EXPECT_TRUE(said_once(forked("dies with the addresses", {"3"}),
                        {"nvshmem_init(): PE 1 (process ", "has died", "statuses: 1 killed 1."}));
}

TEST(UniqueId, NamesASessionsAddressAtWhichNobodyListens) {
  EXPECT_TRUE(said_once(forked("session is nowhere", {"0/2"}, {"HEDDLE_TEST_TIMEOUT_MS=200"}),
                        {"no process has listened at the session's address 127.0.0.1:", "statuses: 1."}));
}

TEST(UniqueId, NamesAMakerThatIsGoneThoughItsChildLives) {
  EXPECT_TRUE(said_once(forked("maker is gone", {"0/2"}),
                        {"the maker of the unique id (process ", "has exited", "statuses: 1."}));
}

TEST(Ending, NamesBothSidesOfADisagreement) {
  EXPECT_TRUE(said_once(forked("sizes differ", {"3"}),
                        {"PE 0 called malloc(1), but PE 2 called malloc(2)", "statuses: 1 1 1."}));
  EXPECT_TRUE(said_once(forked("one finalizes", {"3"}),
                        {"PE 0 called malloc(1), but PE 1 called nvshmem_finalize()"}));
  EXPECT_TRUE(said_once(forked("members differ", {"3"}),
                        {"PE 2 called free() among PEs 0-2, but PE 1 called split() among PEs 1, 2"}));
}

TEST(Ending, NamesThePeThatIsLate) {
  EXPECT_TRUE(said_once(forked("one is late", {"3"}, {"HEDDLE_TEST_TIMEOUT_MS=1500"}),
                        {"malloc(1): PE 2 did not arrive within 1.5 s", "statuses: 1 1 1."}));
}

TEST(Ending, NamesThePeThatDied) {
  EXPECT_TRUE(
      said_once(forked("last dies", {"4"}), {"PE 3 (process ", "has died", "statuses: 1 1 1 killed."}));
  EXPECT_TRUE(
      said_once(forked("first dies", {"4"}), {"PE 0 (process ", "has died", "statuses: killed 1 1 1."}));
  EXPECT_TRUE(said_once(forked("dies before its child", {"3"}),
                        {"PE 1 (process ", "has died", "statuses: 1 killed 1."}));
}

TEST(Ending, NamesThePeThatLeftUnlessAllDo) {
  EXPECT_TRUE(said_once(forked("one leaves", {"3"}),
                        {"PE 1 (process ", "without calling nvshmem_finalize", "statuses: 1 0 1."}));
  EXPECT_EQ(forked("all leave", {"3"}).output, "statuses: 0 0 0.\n");
}

TEST(Ending, PrintsOneReasonAndRunsEveryHook) {
  const Outcome outcome = forked("ends with 7", {"4"});
  EXPECT_TRUE(ended_with(outcome, 0, {"statuses: 7 7 7 7."}));
  EXPECT_EQ(occurrences(outcome, "the reason"), 1U) << outcome.output;
  EXPECT_EQ(occurrences(outcome, "hook ran"), 4U) << outcome.output;
}

struct Launcher {
  const char* name;
  std::string program;
  std::string mpi_peer;  ///< built with the launcher's own MPI
};

class Launched : public testing::TestWithParam<Launcher> {
 protected:
  void SetUp() override {
    if (::access(GetParam().program.c_str(), X_OK) != 0)
      GTEST_SKIP() << "no launcher for " << GetParam().name;
  }
  static Outcome launch(const Words& words, const Words& environment = {}) {
    Words command{GetParam().program, "-n", "3"};
    command.insert(command.end(), words.begin(), words.end());
    return run(command, environment);
  }
  /// A shell runs `first` in place of PE 1, and `others` in place of the rest, before each starts its PE.
  static Outcome launch_after(const std::string& first, const std::string& others, const Words& environment) {
    return launch({"sh", "-c",
                   "if [ ${PMI_RANK:-$PMIX_RANK} = 1 ]; then " + first + "; else " + others +
                       "; fi; exec \"$0\" nothing",
                   PEER},
                  environment);
  }
  const std::string passed_ = std::string("passed on 3 PEs under ") + GetParam().name + "\n";
};

TEST_P(Launched, RunsEveryCall) { EXPECT_TRUE(ended_with(launch({PEER, "everything"}), 0, {passed_})); }
TEST_P(Launched, LeaksNothingInThreeHundredRounds) {
  EXPECT_TRUE(ended_with(launch({PEER, "rounds"}), 0, {passed_}));
}
TEST_P(Launched, AllMayLeaveWithoutFinalize) { EXPECT_TRUE(ended_with(launch({PEER, "all leave"}), 0)); }

TEST_P(Launched, ReportsTheStatusThatTheJobEndedWith) {
  EXPECT_TRUE(ended_with(launch({PEER, "ends with 7"}), 7, {"the reason"}));
  EXPECT_TRUE(ended_with(launch({PEER, "ends with 0"}), 0, {"the reason"}));
}

TEST_P(Launched, WarnsOfALatePeAndGoesOn) {
  const Words limit{"HEDDLE_TEST_STALL_MS=500"};
  const std::string warning = "PE 0: warning: nvshmem_init(): some PEs did not arrive within 0.5 s";
  EXPECT_TRUE(ended_with(launch_after("sleep 2", ":", limit), 0, {warning, passed_}));
  EXPECT_TRUE(ended_with(launch({PEER, "inits again late"}, limit), 0, {warning, passed_}));
}

// Neither launcher ends a job whose task exits with 0 before any other has connected.
TEST_P(Launched, DoesNotWaitForGoodForAPeThatExitsBeforeInit) {
  EXPECT_TRUE(ended_with(launch_after("exit 0", "sleep 1", {"HEDDLE_TEST_TIMEOUT_MS=1000"}), kAnyFailure,
                         {"some PEs did not arrive within 1 s"}));
}

TEST_P(Launched, SharesTheLauncherWithTheProgramsMpi) {
  if (GetParam().mpi_peer.empty()) GTEST_SKIP() << "its MPI has no headers here";
  for (const char* mode : {"plain first", "plain second"}) {
    EXPECT_TRUE(ended_with(launch({GetParam().mpi_peer, mode, "nothing"}), 0, {passed_})) << mode;
  }
}

INSTANTIATE_TEST_SUITE_P(Under, Launched,
                         testing::Values(Launcher{"PMIx", MPIRUN, MPI_PEER},
                                         Launcher{"PMI", HYDRA, MPICH_PEER}),
                         [](const auto& launcher) { return launcher.param.name; });

TEST(Pmix, PesDoNotOutliveTheirLauncher) {
  if (std::string_view(MPIRUN).empty()) GTEST_SKIP() << "built without PMIx";
  // A killed mpirun leaves its session folder behind, so that goes into one of the test's own.
  const char* script = R"sh(
    export TMPDIR=$(mktemp -d) && export HEDDLE_TEST_LOG=$TMPDIR/log
    "$0" -n 2 "$1" "launcher dies"
    for try in $(seq 200); do grep -s heddle "$HEDDLE_TEST_LOG" && break; sleep 0.1; done
    rm -rf "$TMPDIR")sh";
  EXPECT_TRUE(ended_with(run({"sh", "-c", script, MPIRUN, PEER}), 0, {"the launcher has died"}));
}

class Mpi : public testing::Test {
 protected:
  void SetUp() override {
    if (std::string_view(MPI_PEER).empty()) GTEST_SKIP() << "built without MPI";
  }
};

TEST_F(Mpi, TakesAnyCommunicator) {
  EXPECT_TRUE(ended_with(run({MPIRUN, "-n", "5", MPI_PEER, "halves", "everything"}), 0,
                         {"passed on 3 PEs under MPI", "passed on 2 PEs under MPI"}));
}

TEST_F(Mpi, StartsMpiIfAskedTo) {
  EXPECT_TRUE(ended_with(run({MPIRUN, "-n", "2", MPI_PEER, "started for it", "rounds"}), 0,
                         {"passed on 2 PEs under MPI"}));
}

TEST_F(Mpi, EndsWithStatusZero) {
  EXPECT_TRUE(ended_with(run({MPIRUN, "-n", "2", MPI_PEER, "world", "ends with 0"}), 0, {"the reason"}));
}

TEST_F(Mpi, NamesMisuse) {
  EXPECT_TRUE(ended_with(run({MPI_PEER, "not started", "nothing"}), 1, {"MPI is not running"}));
  EXPECT_TRUE(ended_with(run({MPIRUN, "-n", "1", MPI_PEER, "null", "nothing"}), 1, {"MPI_COMM_NULL"}));
}

TEST_F(Mpi, RefusesAProgramOfAnotherMpi) {
  if (std::string_view(MPICH_PEER).empty()) GTEST_SKIP() << "MPICH has no headers here";
  EXPECT_TRUE(ended_with(run({HYDRA, "-n", "1", MPICH_PEER, "world", "nothing"}), 1,
                         {"libmpich", "plug-in was built for"}));
}

}  // namespace
}  // namespace heddle::test
