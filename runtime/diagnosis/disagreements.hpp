// Finds waits that can never end because the PEs made different calls.
#pragma once

#include <optional>
#include <string>

#include "runtime/diagnosis/snapshot.hpp"

namespace heddle::runtime::diagnosis {

/// A message that names each side's call, or nothing if all that wait may still be joined.
std::optional<std::string> find_disagreement(const JobSnapshot& job);

}  // namespace heddle::runtime::diagnosis
