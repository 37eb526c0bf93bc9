// The host's choice for an all-reduce with a norm: the algorithm, and how the blocks share the rows.
#pragma once

#include "host/streams/plan.hpp"

namespace heddle::host {

struct NormPlan : Plan {
  int blocks_in_row;  ///< this and the next two: see NormWork
  int runs_in_block;
  int batch_rows;
  bool is_short = false;  ///< see short_norm_kernel
};

/// `lines_serve` is as for any collective, and `is_small` says that the team has `abi::kSmall`. No blocks
/// mean that the scratch holds no row.
NormPlan norm_plan_for(const Circumstances& circumstances, int tokens, int hidden, bool is_small);

}  // namespace heddle::host
