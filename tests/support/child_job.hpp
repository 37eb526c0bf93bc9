// Runs a whole job from a test that is not itself a PE, to check how the job ends.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace heddle::test {

struct Job {
  /// Started under `heddle-run`; 0 runs `command` as it is.
  int pes = 0;
  std::vector<std::string> command;
  /// NAME=value, on top of this process's own.
  std::vector<std::string> environment = {};  // NOLINT(readability-redundant-member-init): may be left out
  int timeout_seconds = 120;
};

struct Outcome {
  int exit_code = 0;  ///< 128 + the signal, if one ended it
  bool timed_out = false;
  std::string output;  ///< stdout and stderr together
};

Outcome run_job(const Job& job);

/// How often the job printed `text`.
size_t occurrences(const Outcome& outcome, const std::string& text);

/// Stands for any exit code but 0 and 77.
inline constexpr int kAnyFailure = -1;

/// Holds if the job ended by itself with `exit_code` and printed each of `texts`. Else shows all it printed.
testing::AssertionResult ended_with(const Outcome& outcome, int exit_code,
                                    const std::vector<std::string>& texts = {});

}  // namespace heddle::test
