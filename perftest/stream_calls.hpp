// The calls that the host puts on a stream.
#pragma once

#include "perftest/case.hpp"

namespace heddle::perftest {

/// Enqueues call number `index` of `work`.
void enqueue_call(const Work& work, int index, cudaStream_t stream);

}  // namespace heddle::perftest
