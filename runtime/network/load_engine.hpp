#pragma once

#include <memory>

#include "runtime/network/engine.hpp"

namespace heddle::runtime::network {

/// Loads the UCX plug-in and starts an engine. Throws Error.
[[nodiscard]] std::unique_ptr<Engine> open_engine();
/// Loads the UCX plug-in. Returns why that fails, or nothing.
[[nodiscard]] std::string why_unavailable();

}  // namespace heddle::runtime::network
