#include "tests/support/child_job.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::seconds kTimeToCleanUp{10};

std::vector<std::string> command_line(const Job& job) {
  std::vector<std::string> words{"env"};
  words.insert(words.end(), job.environment.begin(), job.environment.end());
  if (job.pes > 0) {
    words.insert(words.end(), {HEDDLE_RUN, "-n", std::to_string(job.pes)});
  }
  words.insert(words.end(), job.command.begin(), job.command.end());
  return words;
}

pid_t spawn(std::vector<std::string> words, int output) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "posix_spawnp");
  return child;
}

/// False if some process still holds the pipe at the deadline.
bool read_to_end(int input, Clock::time_point deadline, std::string& text) {
  std::array<char, 4096> chunk{};
  while (Clock::now() < deadline) {
    pollfd ready{.fd = input, .events = POLLIN, .revents = 0};
    if (poll(&ready, 1, 100) <= 0) continue;
    const ssize_t bytes = read(input, chunk.data(), chunk.size());
    if (bytes == 0) return true;
    if (bytes > 0) text.append(chunk.data(), static_cast<size_t>(bytes));
  }
  return false;
}

Outcome run_once(const Job& job) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe2");
  const pid_t child = spawn(command_line(job), ends[1]);
  close(ends[1]);

  Outcome outcome;
  if (!read_to_end(ends[0], Clock::now() + std::chrono::seconds(job.timeout_seconds), outcome.output)) {
    outcome.timed_out = true;
    kill(child, SIGTERM);  // the launcher passes it on to the PEs
    if (!read_to_end(ends[0], Clock::now() + kTimeToCleanUp, outcome.output)) kill(child, SIGKILL);
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  outcome.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return outcome;
}

/// After a kernel has failed, MPS turns new clients away for a moment.
bool was_turned_away(const Outcome& outcome) {
  return occurrences(outcome, "CUDA_ERROR_MPS_SERVER_NOT_READY") != 0 ||
         occurrences(outcome, "CUDA-capable device(s) is/are busy") != 0;
}

}  // namespace

Outcome run_job(const Job& job) {
  constexpr int kTries = 5;
  for (int tries = 1;; ++tries) {
    Outcome outcome = run_once(job);
    if (tries == kTries || !was_turned_away(outcome)) return outcome;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

size_t occurrences(const Outcome& outcome, const std::string& text) {
  size_t found = 0;
  for (size_t at = 0; (at = outcome.output.find(text, at)) != std::string::npos; ++at) ++found;
  return found;
}

testing::AssertionResult ended_with(const Outcome& outcome, int exit_code,
                                    const std::vector<std::string>& texts) {
  std::string faults;
  if (outcome.timed_out) faults += "The job did not end in time.\n";
  const bool failed = outcome.exit_code != 0 && outcome.exit_code != kSkipped;
  if (exit_code == kAnyFailure ? !failed : outcome.exit_code != exit_code) {
    faults += "The exit code is " + std::to_string(outcome.exit_code) + ", not " +
              (exit_code == kAnyFailure ? "a failure" : std::to_string(exit_code)) + ".\n";
  }
  for (const std::string& text : texts) {
    if (outcome.output.find(text) == std::string::npos) faults += "The output lacks \"" + text + "\".\n";
  }
  if (faults.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << faults << "The job printed:\n" << outcome.output;
}

}  // namespace heddle::test
