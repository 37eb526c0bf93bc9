// What every kernel on a team's stream channels goes through between its plan and its launch.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string>

#include "host/kernels/collectives/kernel_call.hpp"
#include "host/streams/plan.hpp"
#include "runtime/session.hpp"

namespace heddle::host {

/// Throws an Error for a bad argument.
[[noreturn]] void refuse(const std::string& message);
void check_place(const OnStream& on);
/// Whether the kernel may find that the fabric or the bulk route is due.
bool may_be_staged(const abi::TeamShape& team, abi::Kind kind, uint64_t bytes, const abi::Tuning& tuning);

/// What follows from the team and the place. The caller says which algorithms serve.
Circumstances circumstances_of(const runtime::Session& session, const calls::Collective& call,
                               const OnStream& on, uint64_t bytes);

/// `takes_any_route`: the kernel has the staged routes, and so gets shared memory if the team has use for it.
KernelCall kernel_call_of(const runtime::Session& session, const calls::Collective& call, const OnStream& on,
                          const Plan& plan, bool takes_any_route);

/// Runs `enqueue` behind the earlier calls that share the channels, and traces it.
void in_turn(const runtime::Session& session, const KernelCall& call, const OnStream& on, const Plan& plan,
             const std::function<void()>& enqueue);

/// Whether the kernels that this GPU runs were built to wait for the work before them.
void allow_early_launches(bool allowed);

struct LaunchShape {
  uint32_t blocks;
  uint32_t threads;
  uint32_t shared_bytes;
};
void launch_untyped(const runtime::Session& session, const void* kernel, const void* argument,
                    LaunchShape shape, cudaStream_t stream);

/// The kernel calls `await_earlier_kernels`, since it may be launched while the one before it ends.
template <class Call>
void launch(const runtime::Session& session, void (*kernel)(Call), const Call& call, LaunchShape shape,
            cudaStream_t stream) {
  launch_untyped(session, reinterpret_cast<const void*>(kernel), &call, shape, stream);
}

}  // namespace heddle::host
