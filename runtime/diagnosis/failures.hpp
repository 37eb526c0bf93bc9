// A kernel's failure in words: the call, the values and the remedy.
#pragma once

#include <heddle/abi/reports.hpp>
#include <heddle/abi/state.hpp>
#include <string>

namespace heddle::runtime::diagnosis {

struct Verdict {
  int exit_status;
  std::string message;
};

Verdict explain_failure(const abi::FailureReport& report, const abi::State& state);

}  // namespace heddle::runtime::diagnosis
