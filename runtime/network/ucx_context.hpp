// UCX's context, with the transports and adapters that suit this PE.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>

#include "runtime/network/engine.hpp"

namespace heddle::runtime::network {

using UcxContext = std::unique_ptr<ucp_context, decltype(&ucp_cleanup)>;

/// Of what the user's UCX settings allow, keeps the network devices that `filter` leaves.
[[nodiscard]] UcxContext open_ucx_context(const DeviceFilter& filter);

/// Throws Error, naming `call`, unless it succeeded.
void check(ucs_status_t status, const char* call);

}  // namespace heddle::runtime::network
