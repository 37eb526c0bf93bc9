// The stream kernels of an all-reduce with residual and RMSNorm.
#pragma once

#include <heddle/abi/norm_rows.hpp>

#include "host/kernels/collectives/kernel_call.hpp"
#include "host/kernels/collectives/short_call.hpp"

namespace heddle::host {

/// A warp takes this much of a row at once.
inline constexpr int kNormRun = 256;
/// Through scratch, a warp holds so many runs of a row, and a block has the warps for one row at least.
inline constexpr int kHeldRuns = 4;

/// A block takes `batch_rows` rows at a time. Or `blocks_in_row` neighbouring blocks share a row, through the
/// mailbox, and have only that one.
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

// `type` is f16 or bf16.

/// For a team that has `abi::kSmall`: one round of one shot, or of two if it is more than a pair. Or through
/// scratch by peer, if it has several members and rows are whole packs. `aligned` is this member's
/// `is_in_eights`.
ShortNormKernel short_norm_kernel(abi::Type type, abi::Algorithm algorithm, int members, bool aligned);
/// Two shots between mapped members, or through scratch on any route.
NormKernel norm_kernel(abi::Type type, abi::Algorithm algorithm);

}  // namespace heddle::host
