// Matched sends and receives. Between two PEs run several *lanes* each way, and a block serves one. A lane
// has two slots in the receiver's memory, which the sender fills in turn.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "runtime/memory/mailboxes.hpp"

namespace heddle::host {

/// The longest message.
inline constexpr uint64_t kMostPairBytes = (uint64_t{1} << 40) - 1;

struct PairSide {
  char* data = nullptr;
  uint64_t bytes = 0;
  int pe = -1;  ///< negative: the call has no such side
};

struct PairCall {
  PairSide sent;
  PairSide received;
  int team;
  char* area;  ///< symmetric
  runtime::PairLanes lanes;
};

void load_pair_kernel();
void launch_pair(const PairCall& call, cudaStream_t stream);

}  // namespace heddle::host
