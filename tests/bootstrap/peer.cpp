// bootstrap_peer SCENARIO: one PE of a job that a launcher started.
// bootstrap_peer SCENARIO RANK/SIZE...: forks one PE for each argument, which join by a unique id, and prints
// how they ended. A bare SIZE stands for all ranks. HEDDLE_TEST_TIMEOUT_MS and HEDDLE_TEST_STALL_MS set the
// control plane's limits.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "tests/bootstrap/scenarios.hpp"

namespace {

using heddle::bootstrap::Options;

std::chrono::milliseconds milliseconds_in(const char* variable) {
  const char* text = std::getenv(variable);
  return std::chrono::milliseconds(text == nullptr ? 0 : std::atoi(text));
}

std::vector<std::pair<int, int>> parse_places(int count, char** words) {
  std::vector<std::pair<int, int>> places;
  for (int i = 0; i < count; ++i) {
    char* rest = nullptr;
    const int number = static_cast<int>(std::strtol(words[i], &rest, 10));
    if (*rest == '/') {
      places.emplace_back(number, std::atoi(rest + 1));
    } else {
      for (int rank = 0; rank < number; ++rank) places.emplace_back(rank, number);
    }
  }
  return places;
}

int fork_job(const char* scenario, Options options, const std::vector<std::pair<int, int>>& places) {
  // The id's thread starts only after the forks, which are not safe beside it.
  int ids[2];
  if (::pipe(ids) != 0) return 2;
  options.launcher = heddle::bootstrap::LauncherKind::unique_id;
  std::vector<pid_t> children;
  for (const auto& [rank, size] : places) {
    children.push_back(::fork());
    if (children.back() != 0) continue;
    ::close(ids[1]);
    if (::read(ids[0], &options.id, sizeof options.id) != sizeof options.id) return 2;
    options.rank = rank;
    options.size = size;
    return heddle::test::run_scenario(scenario, options);
  }
  const auto id = heddle::bootstrap::make_unique_id(options.sockets);
  for (size_t i = 0; i < children.size(); ++i) {
    if (::write(ids[1], &id, sizeof id) != sizeof id) return 2;
  }
  std::string statuses = "statuses:";
  for (const pid_t child : children) {
    int status = 0;
    ::waitpid(child, &status, 0);
    statuses += WIFEXITED(status) ? " " + std::to_string(WEXITSTATUS(status)) : " killed";
  }
  std::printf("%s.\n", statuses.c_str());
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  Options options;
  if (std::getenv("SLURM_STEP_ID") == nullptr)
    options.sockets.interface = "=lo";  // Slurm's nodes have a cable
  options.timeout = milliseconds_in("HEDDLE_TEST_TIMEOUT_MS");
  options.stall_report = milliseconds_in("HEDDLE_TEST_STALL_MS");
  if (argc == 2) return heddle::test::run_scenario(argv[1], options);
  return fork_job(argv[1], options, parse_places(argc - 2, argv + 2));
}
