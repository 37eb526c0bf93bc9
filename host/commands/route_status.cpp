#include "host/commands/route_status.hpp"

#include "runtime/network/load_engine.hpp"

namespace heddle {
namespace {

RouteStatus status(const char* route, const std::string& why_not, const std::string& how) {
  return {route, why_not.empty(), why_not.empty() ? how : why_not};
}

}  // namespace

std::vector<RouteStatus> route_statuses(const runtime::Capabilities& gpu) {
  const bool fabric = gpu.no_fabric_handles.empty();
  return {
      status("peer", fabric || gpu.no_descriptors.empty() ? "" : "no file descriptors: " + gpu.no_descriptors,
             fabric ? "fabric handles, so across the nodes of an NVLink domain too"
                    : "file descriptors, so within a node. No fabric handles: " + gpu.no_fabric_handles),
      status("multimem", gpu.no_multicast, "for teams whose PEs each have their own GPU"),
      status("fabric", gpu.no_endpoints,
             gpu.no_multicast_endpoints.empty() ? "unicast and multicast endpoints"
                                                : "unicast endpoints only: " + gpu.no_multicast_endpoints),
      status("bulk", gpu.no_bulk, "to mapped peers"),
      status("network", runtime::network::why_unavailable(), "UCX, for PEs that cannot map each other"),
  };
}

}  // namespace heddle
