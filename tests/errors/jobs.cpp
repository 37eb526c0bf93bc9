#include "tests/errors/jobs.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "tests/support/job.hpp"

namespace heddle::test {
namespace {

std::string if_installed(const char* path) { return access(path, X_OK) == 0 ? path : ""; }

}  // namespace

std::string program(const std::string& name) {
  std::string self(4096, '\0');
  self.resize(
      static_cast<size_t>(std::max<ssize_t>(readlink("/proc/self/exe", self.data(), self.size()), 0)));
  return self.substr(0, self.rfind('/') + 1) + name;
}

std::string mpirun() { return if_installed(MPIRUN); }
std::string hydra() { return if_installed(HYDRA); }

std::vector<Outcome> run_jobs(const std::vector<Job>& jobs, size_t at_once) {
  std::vector<Outcome> outcomes(jobs.size());
  std::atomic<size_t> next{0};
  const auto work = [&] {
    for (size_t i = next++; i < jobs.size(); i = next++) outcomes[i] = run_job(jobs[i]);
  };
  std::vector<std::jthread> workers(at_once);
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  return outcomes;
}

void expect_all(const std::vector<Case>& cases) {
  std::vector<Job> jobs;
  jobs.reserve(cases.size());
  for (const Case& one : cases) {
    Words environment{"HEDDLE_TIMEOUT=50", "HEDDLE_STALL_REPORT=50"};
    environment.insert(environment.end(), one.environment.begin(), one.environment.end());
    jobs.push_back({.command = {program("errors_program"), "3", one.mistake}, .environment = environment});
  }
  const std::vector<Outcome> outcomes = run_jobs(jobs);
  for (size_t i = 0; i < cases.size(); ++i) {
    const Case& one = cases[i];
    SCOPED_TRACE(one.mistake);
    if (!variable("HEDDLE_TEST_SHOW").empty())
      std::printf("-- %s\n%s", one.mistake.c_str(), outcomes[i].output.c_str());
    Words texts = one.texts;
    texts.push_back("statuses: " + one.statuses + ".");
    EXPECT_TRUE(ended_with(outcomes[i], 0, texts));
    if (one.messages >= 0) {
      EXPECT_EQ(occurrences(outcomes[i], "heddle: PE "), static_cast<size_t>(one.messages))
          << outcomes[i].output;
    }
  }
}

}  // namespace heddle::test
