// Logical endpoints (CFT): one unicast endpoint for each PE's span, and multicast endpoints for teams.
#pragma once

#include <optional>

#include "runtime/memory/heap_memory.hpp"

namespace heddle::runtime {

struct EndpointRange {
  uint32_t first;
  uint32_t count;
};

void release_endpoint_ids(const EndpointRange& ids);
void destroy_endpoint(const uint32_t& id);

using EndpointIds = Owned<EndpointRange, release_endpoint_ids>;
using Endpoint = Owned<uint32_t, destroy_endpoint>;

/// This PE's endpoint, and those of its domain. Either every PE of the job has them or none has.
class UnicastEndpoints {
 public:
  /// Collective. Throws SharedError, with nothing left behind.
  UnicastEndpoints(const HostCollective& world, const Gpu& gpu, const JobLayout& layout,
                   const AddressSpace& address_space, HeapMemory& heap_memory);

  /// PE p's endpoint is this + p.
  [[nodiscard]] uint32_t first_id() const { return ids_->first; }
  [[nodiscard]] Mirror& mirror() { return *mirror_; }

 private:
  EndpointIds ids_;
  std::vector<Endpoint> endpoints_;
  std::optional<Mirror> mirror_;
};

class MulticastEndpoint {
 public:
  /// Collective, with the members in PE order. Throws SharedError, with nothing left behind.
  MulticastEndpoint(const HostCollective& collective, const Gpu& gpu, const JobLayout& layout,
                    HeapMemory& heap_memory);

  [[nodiscard]] uint32_t id() const { return *endpoint_; }
  [[nodiscard]] Mirror& mirror() { return *mirror_; }

 private:
  EndpointIds ids_;
  Endpoint endpoint_;
  std::optional<Mirror> mirror_;
};

}  // namespace heddle::runtime
