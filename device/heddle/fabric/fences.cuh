// Fences between the paths by which a GPU reaches memory. A flush alone orders nothing across them.
#pragma once

#include <heddle/core/team.cuh>
#include <heddle/instructions/fabric.cuh>

namespace heddle::detail::engine {

/// Whether `fabric.*` may run here: the kernel has the code, and this PE has endpoints.
HEDDLE_DEVICE bool fabric_present() {
  return instr::kHasFabric && (state().reach[state().my_pe] & abi::kReachEndpoint) != 0;
}

}  // namespace heddle::detail::engine

namespace heddle::fabric {

namespace engine = detail::engine;

enum class Proxy : uint8_t {
  generic,  ///< loads, stores and atomics through pointers
  async,    ///< `cp.async.bulk` and its relatives, where the caller issues them itself
  fabric,   ///< the symmetric memory side of a Session's operations, whichever engine carries them
};

/// Orders earlier accesses through `From` before later ones through `To`. Like any one-sided fence it works
/// in pairs: release before sending a flag, and acquire after seeing it.
template <Proxy To, Proxy From, MemoryOrder Order, MemoryScope Scope = MemoryScope::system>
HEDDLE_DEVICE void fence() {
  constexpr bool kFabric = To == Proxy::fabric || From == Proxy::fabric;
  constexpr bool kAsync = To == Proxy::async || From == Proxy::async;
  static_assert(Order == MemoryOrder::acquire || Order == MemoryOrder::release,
                "a fence is MemoryOrder::acquire or release; for both, call it twice");
  static_assert(!kFabric || Scope == MemoryScope::system,
                "fences of the fabric proxy have only system scope");

  // Without endpoints the fabric proxy is the async one, and the generic one for the forms done in software.
  if constexpr (Order == MemoryOrder::acquire) instr::fence_scoped<Order, Scope>();
  if constexpr (kAsync) instr::fence_async();
  if constexpr (kFabric) {
    if constexpr (!kAsync) instr::fence_async_global();
    if (engine::fabric_present()) instr::fence_fabric<To == Proxy::fabric, From == Proxy::fabric, Order>();
  }
  if constexpr (Order == MemoryOrder::release) instr::fence_scoped<Order, Scope>();
}

/// `fence` for every pair of the generic and fabric proxies. Release goes between a flush and the flag or
/// barrier that tells others of it, and acquire between that flag or barrier and the next access.
template <MemoryOrder Order>
HEDDLE_DEVICE void fence_all() {
  fence<Proxy::generic, Proxy::fabric, Order>();
  if (engine::fabric_present()) {
    instr::fence_fabric<true, false, Order>();
    instr::fence_fabric<true, true, Order>();
  }
}

}  // namespace heddle::fabric
