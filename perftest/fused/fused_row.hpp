// A row of all_reduce_norm, dispatch or combine on the world team.
#pragma once

#include <functional>

#include "perftest/case.hpp"

namespace heddle::perftest {

/// Making and destroying one is collective.
struct FusedRow {
  std::function<void(cudaStream_t)> enqueue;
  /// The wrong elements once so many calls have finished.
  std::function<uint64_t(int calls)> count_wrong;
};

FusedRow make_fused_row(const Case& row, uint64_t salt);

}  // namespace heddle::perftest
