// Runs the jobs of a test side by side, since they mostly wait, and checks how each ended.
#pragma once

#include <string>
#include <vector>

#include "tests/support/child_job.hpp"

namespace heddle::test {

using Words = std::vector<std::string>;

struct Case {
  std::string mistake;
  std::string statuses;  ///< of PEs 0, 1 and 2
  Words texts;
  int messages = 1;  ///< how many start with "heddle: PE"; negative: any number
  Words environment{};
};

std::string program(const std::string& name);
/// Empty if that launcher is not installed.
std::string mpirun();
std::string hydra();

std::vector<Outcome> run_jobs(const std::vector<Job>& jobs, size_t at_once = 8);
void expect_all(const std::vector<Case>& cases);

}  // namespace heddle::test
