// An all-reduce with residual and RMSNorm on a stream.
#pragma once

#include <heddle/host/calls.hpp>

namespace heddle::host {

/// Part of init.
void load_norm_kernels();

/// Checks the arguments, throwing Error, and launches one kernel. Safe under stream capture.
void enqueue_norm(int team, abi::Type type, const NormRows<uint16_t>& rows, const OnStream& on);

}  // namespace heddle::host
