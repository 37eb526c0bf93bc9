// Collectives on a stream: what the host's C++ calls and NVSHMEM's names both come to.
#pragma once

#include <heddle/host/calls.hpp>

namespace heddle::host {

/// Part of init.
void load_collective_kernels();

/// Which buffers a call takes where the other members read or write them.
enum class Buffers : uint8_t { symmetric, any };

/// Checks the arguments, throwing Error, and launches one kernel. Safe under stream capture.
void enqueue_collective(const calls::Collective& call, const OnStream& on, Buffers buffers);

}  // namespace heddle::host
