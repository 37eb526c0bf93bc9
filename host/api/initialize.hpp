// Init, for the C++ API and NVSHMEM's names alike.
#pragma once

#include <optional>

#include "bootstrap/options.hpp"

namespace heddle::host {

/// `runtime::initialize`, with the host library's own part of every init and finalize.
void initialize(const bootstrap::Options& options, std::optional<int> gpu = {});

}  // namespace heddle::host
