// Exchanges between experts: making one, and its calls on streams. Whatever fails throws Error.
#pragma once

#include <heddle/host/calls.hpp>

namespace heddle::host {

/// Part of init.
void load_expert_kernels();

/// Collective over all PEs, each with its team or none. The view's `state` is a block of the heap, which the
/// caller frees.
ExpertView make_exchange(int team, const ExpertShape& shape);

void enqueue_experts(const ExpertView& view, const calls::ExpertStep& step, CUstream_st* stream);

}  // namespace heddle::host
