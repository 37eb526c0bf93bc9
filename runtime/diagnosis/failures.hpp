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

/// The values at fault and the remedy, without the call.
std::string explain(const abi::FailureReport& report, const abi::State& state);
Verdict explain_failure(const abi::FailureReport& report, const abi::State& state);

}  // namespace heddle::runtime::diagnosis
