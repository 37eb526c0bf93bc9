#pragma once

#include <memory>

#include "runtime/network/engine.hpp"

namespace heddle::runtime::network {

/// Loads the UCX plug-in and starts an engine. Throws Error.
[[nodiscard]] std::unique_ptr<Engine> open_engine();

}  // namespace heddle::runtime::network
