// The stream kernels of an all-reduce with residual and RMSNorm.
#pragma once

#include <heddle/abi/norm_rows.hpp>

#include "host/kernels/collectives/kernel_call.hpp"
#include "host/kernels/collectives/short_call.hpp"

namespace heddle::host {

/// A warp takes this much of a row at once.
inline constexpr int kNormRun = 256;
/// Through scratch, a block takes at most so many runs, and so many rows, between two meetings.
inline constexpr int kMostBatchRuns = 1024;
inline constexpr int kMostBatchRows = 256;

/// Through the mailbox, `blocks_in_row` neighbouring blocks share a row; if several do, each has only that
/// one. Through scratch, a block has whole rows, and takes `batch_rows` of them at a time.
struct NormWork {
  NormRows<uint16_t> rows;
  int blocks_in_row;
  int runs_in_block;
  int batch_rows;
  uint64_t* row_parts;  ///< of block 0
};

template <class Call>
struct NormCall {
  NormWork work;
  Call call;
};

using ShortNormKernel = void (*)(NormCall<ShortCall>);
using NormKernel = void (*)(NormCall<KernelCall>);

/// One shot in one round, for a team that has `abi::kSmall`. `type` is f16 or bf16.
ShortNormKernel short_norm_kernel(abi::Type type, int members);
/// `form` is two_shot, mapped_scratch or any_route.
NormKernel norm_kernel(abi::Type type, Form form);

}  // namespace heddle::host
