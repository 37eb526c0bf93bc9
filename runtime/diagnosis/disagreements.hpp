// Finds waits that can never end because the PEs made different calls.
#pragma once

#include <optional>
#include <string>

#include "runtime/diagnosis/snapshot.hpp"

namespace heddle::runtime::diagnosis {

/// A message that names each side's call, or nothing if all that wait may still be joined.
std::optional<std::string> find_disagreement(const JobSnapshot& job);
/// Whether some PE waits on the host for PEs that wait for it in a kernel, and cannot come before that ends.
/// That is a disagreement only if its GPU has no work left that could join them, which takes snapshots with
/// `gpu_drained` to tell.
bool host_may_block_kernel(const JobSnapshot& job);

}  // namespace heddle::runtime::diagnosis
