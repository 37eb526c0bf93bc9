#pragma once

#include <memory>

#include "runtime/cuda/topology.hpp"
#include "runtime/network/engine.hpp"

namespace heddle::runtime::network {

/// Loads the UCX plug-in and starts an engine for the GPU with this PCI bus id. Throws Error.
[[nodiscard]] std::unique_ptr<Engine> open_engine(const Topology& topology, const std::string& gpu,
                                                  RmaMemory memory);
/// Loads the UCX plug-in. Returns why that fails, or nothing.
[[nodiscard]] std::string why_unavailable();

}  // namespace heddle::runtime::network
