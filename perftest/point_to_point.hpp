// The measuring kernels of one-sided calls and of the machine's limits.
#pragma once

#include "perftest/case.hpp"

namespace heddle::perftest {

/// At thread, warp or block scope. Each PE addresses the next, all at once; round trips go in pairs.
cudaError_t launch_point_to_point(Scope scope, const Launch& launch, const Work& work);

/// A flag goes to `peer_signal` and back, by plain stores and polls.
cudaError_t launch_flag_round_trip(const Launch& launch, const Work& work, uint64_t* peer_signal);
/// One copy of the first slot to `peer_dst`, in 16-byte words.
cudaError_t launch_bare_copy(const Launch& launch, const Work& work, char* peer_dst);

}  // namespace heddle::perftest
