// Which routes a GPU offers, in words for heddle-info.
#pragma once

#include <string>
#include <vector>

#include "runtime/cuda/capabilities.hpp"

namespace heddle {

struct RouteStatus {
  std::string route;
  bool available;
  std::string reason;  ///< why not, or what it runs on
};
/// Peer, multimem, fabric, bulk and network, as far as one GPU can tell.
std::vector<RouteStatus> route_statuses(const runtime::Capabilities& gpu);

}  // namespace heddle
