// An NVLS multicast object that mirrors the spans of some PEs.
#pragma once

#include <optional>

#include "runtime/memory/heap_memory.hpp"

namespace heddle::runtime {

class MulticastObject {
 public:
  /// Collective, with the members in PE order. Throws SharedError, with nothing left behind.
  MulticastObject(const HostCollective& collective, const Gpu& gpu, const JobLayout& layout,
                  const AddressSpace& address_space, HeapMemory& heap_memory);

  /// Offset 0 of the mapping.
  [[nodiscard]] char* address() const { return as_pointer(addresses_->start); }
  [[nodiscard]] Mirror& mirror() { return *mirror_; }

 private:
  Handle object_;
  Reservation addresses_;
  Mapping mapping_;
  std::optional<Mirror> mirror_;
};

}  // namespace heddle::runtime
