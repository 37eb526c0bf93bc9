// The report of a job that waits: who waits, in which call, for whom, and where those are.
#pragma once

#include <string>

#include "runtime/diagnosis/snapshot.hpp"

namespace heddle::runtime::diagnosis {

/// Indented lines, each ending in a newline.
std::string describe_stall(const JobSnapshot& job);

}  // namespace heddle::runtime::diagnosis
