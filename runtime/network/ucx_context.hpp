// UCX's context, with the transports and adapters that suit this PE.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <optional>

#include "runtime/network/engine.hpp"

namespace heddle::runtime::network {

using UcxContext = std::unique_ptr<ucp_context, decltype(&ucp_cleanup)>;

struct OpenedUcx {
  UcxContext context;
  std::optional<ucs_memory_type_t> rma_type;  ///< unless the adapters cannot access that memory
};

/// Of what the user's UCX settings allow, keeps the network devices that `filter` leaves.
[[nodiscard]] OpenedUcx open_ucx_context(const DeviceFilter& filter, RmaMemory memory);

/// Such as "mlx5_0:1".
inline bool is_rdma_port(const std::string& device) { return device.find(':') != std::string::npos; }

/// Throws Error, naming `call`, unless it succeeded.
void check(ucs_status_t status, const char* call);

}  // namespace heddle::runtime::network
