// Memory that UCX has registered for RMA.
#pragma once

#include "runtime/network/ucx_context.hpp"

namespace heddle::runtime::network {

/// Whether each of `devices` that is an RDMA port, or else each TCP device, can itself access such memory.
/// UCX would otherwise accept it all the same, and then copy it.
bool adapters_can_register(const std::vector<std::string>& devices, ucs_memory_type_t type);

class UcxRegistration final : public Registration {
 public:
  /// Throws Error.
  UcxRegistration(ucp_context_h context, char* start, size_t bytes, ucs_memory_type_t type);

  [[nodiscard]] std::string_view key() const override { return key_; }
  [[nodiscard]] const std::shared_ptr<ucp_mem>& handle() const { return handle_; }

 private:
  std::shared_ptr<ucp_mem> handle_;
  std::string key_;
};

}  // namespace heddle::runtime::network
