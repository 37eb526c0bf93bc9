// Works out all that a short kernel needs; see host/kernels/collectives/short_call.hpp.
#pragma once

#include <optional>

#include "host/kernels/collectives/kernel_call.hpp"
#include "host/kernels/collectives/short_call.hpp"
#include "host/streams/plan.hpp"

namespace heddle::host {

struct ShortLaunch {
  ShortKernel kernel;
  ShortCall call;
};

/// Whether a reduce of symmetric buffers could pull. Only the short kernels do that, and not past a switch,
/// which spares the links more.
bool can_pull(const calls::Collective& call, const abi::TeamShape& team, uint64_t bytes);

ShortCall short_call_of(const KernelCall& call, const Plan& plan, const abi::State& state,
                        const abi::TeamState& team);

/// Nothing if no short kernel serves the call. The members need not agree on that, unless it pulls or slices,
/// and then they do.
std::optional<ShortLaunch> short_launch_of(const KernelCall& call, const Plan& plan, const abi::State& state,
                                           const abi::TeamState& team);

/// Where on the device a channel keeps its last call.
abi::Call* record_of(const abi::State& state, int team, int channel);

}  // namespace heddle::host
