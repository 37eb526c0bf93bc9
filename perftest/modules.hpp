// The collectives' kernels. All groups, types and operators together would take many minutes to compile,
// so only a float sum is built in; heddle-cc builds the others on first use, into the user's cache.
#pragma once

#include <vector>

#include "perftest/case.hpp"

namespace heddle::perftest {

/// Builds and loads what these rows need. Processes that share a cache share the work. Call it before
/// init, so that no PE waits for another's compiler.
void prepare_kernels(const std::vector<Case>& rows, bool staged);

/// For a prepared collective in a kernel.
Launcher launcher_of(const Case& row, bool staged);

}  // namespace heddle::perftest
