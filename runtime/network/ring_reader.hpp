// The host's side of the entries of the ring.
#pragma once

#include <atomic>
#include <heddle/abi/network.hpp>
#include <optional>

namespace heddle::runtime::network {

/// Nothing until all its lines have come. Acquires what the kernel released before it posted.
inline std::optional<abi::Request> request_at(abi::Ring& ring, uint64_t position) {
  abi::RequestLines seen{};
  for (int i = 0; i < abi::RequestLines::kCount; ++i) {
    seen.lines[i] = std::atomic_ref(ring.entry_at(position).request.lines[i]).load(std::memory_order_acquire);
    if ((seen.lines[i] & abi::kLineIsNew) == 0) return std::nullopt;
  }
  return abi::request_of(seen);
}

/// So that the next lap does not find it again.
inline void mark_as_read(abi::Ring& ring, uint64_t position) {
  for (uint64_t& line : ring.entry_at(position).request.lines) {
    const std::atomic_ref shared(line);
    shared.store(shared.load(std::memory_order_relaxed) & ~abi::kLineIsNew, std::memory_order_relaxed);
  }
}

inline bool has_reached(abi::Ring& ring, uint64_t position, abi::Stage stage) {
  return std::atomic_ref(ring.entry_at(position).stage).load(std::memory_order_acquire) >= stage;
}

}  // namespace heddle::runtime::network
