// Launches of the one-sided stream kernels. The arguments have been checked, and kernels can reach them all.
#pragma once

#include <cuda_runtime_api.h>

#include "host/kernels/one_sided_calls.hpp"

namespace heddle::host {

/// Part of init.
void load_one_sided_kernels();

void launch_contiguous(const Transfer& transfer, cudaStream_t stream);
void launch_strided(const Transfer& transfer, cudaStream_t stream);
void launch_put_value(const WordCall& call, cudaStream_t stream);
/// `result` receives what the word held before.
void launch_atomic(const WordCall& call, uint64_t* result, cudaStream_t stream);
void launch_wait(const WaitCall& call, cudaStream_t stream);
void launch_quiet(cudaStream_t stream);

}  // namespace heddle::host
