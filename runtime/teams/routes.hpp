// Which routes the job and each team have: probed by really trying, and agreed among the members.
#pragma once

#include <memory>

#include "runtime/memory/endpoints.hpp"
#include "runtime/memory/multicast.hpp"

namespace heddle::runtime {

struct AreaBinding {
  Mirror* mirror;
  uint64_t offset;
};
void unbind_area(const AreaBinding& binding);

/// What the switch holds for a set of PEs. Teams with equal members share it.
struct SwitchGroup {
  std::unique_ptr<MulticastObject> object;
  std::unique_ptr<MulticastEndpoint> endpoint;
};

/// One team's routes. An area that is not bound stands for a route that the team lacks.
struct TeamLinks {
  uint16_t routes = 0;  ///< abi::TeamRoutes
  std::shared_ptr<SwitchGroup> group;
  Owned<AreaBinding, unbind_area> in_object;
  Owned<AreaBinding, unbind_area> in_own_endpoint;
  Owned<AreaBinding, unbind_area> in_multicast_endpoint;
};

class Routes {
 public:
  /// Collective. Throws SharedError if the machine lacks a route that the settings force.
  Routes(Job& job, const HostCollective& world, const Gpu& gpu, const JobLayout& layout,
         const AddressSpace& address_space, HeapMemory& heap_memory);

  /// Whether some pair of PEs in the job has neither a mapping nor an endpoint, or needs the proxies for
  /// atomics.
  [[nodiscard]] bool need_network() const { return need_network_; }
  /// The abi::Reach bits.
  [[nodiscard]] uint8_t reach(int pe) const;
  [[nodiscard]] const UnicastEndpoints* endpoints() const { return endpoints_.get(); }

  /// Collective over a new team, whose area of `bytes` lies at `offset` within `chunk`. Throws SharedError if
  /// the team is left with no route, or without one that is forced.
  TeamLinks link(const HostCollective& team, const Chunk& chunk, uint64_t offset, uint64_t bytes);
  /// Fills in the routes, addresses and ends.
  void describe(const TeamLinks& links, abi::TeamState& state) const;

 private:
  struct NewArea;
  void check_forced_route(const HostCollective& world) const;
  [[nodiscard]] bool proxies_serve_atomics(const HostCollective& world) const;
  void link_multicast(const NewArea& area, TeamLinks& links);
  void link_endpoints(const NewArea& area, TeamLinks& links);
  void check_switch_is_usable(const HostCollective& collective) const;
  [[nodiscard]] bool forced(RouteChoice route) const { return job_.settings().route == route; }

  Job& job_;
  const Gpu& gpu_;
  const JobLayout& layout_;
  const AddressSpace& address_space_;
  HeapMemory& heap_memory_;
  std::unique_ptr<UnicastEndpoints> endpoints_;
  bool need_network_ = false;
  std::map<std::vector<int>, std::weak_ptr<SwitchGroup>> groups_;  ///< by sorted members
};

}  // namespace heddle::runtime
