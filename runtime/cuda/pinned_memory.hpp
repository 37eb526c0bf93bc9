// Zeroed host memory that kernels reach by the same address.
#pragma once

#include "runtime/cuda/virtual_memory.hpp"

namespace heddle::runtime {

void release_pinned(const AddressRange& range);

/// The pages are this process's own and only lent to CUDA. So a thread that polls them survives
/// cudaDeviceReset, which unmaps what CUDA has allocated.
using PinnedMemory = Owned<AddressRange, release_pinned>;

PinnedMemory pin_memory(uint64_t bytes);

}  // namespace heddle::runtime
