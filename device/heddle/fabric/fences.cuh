// Fences between the paths by which a GPU reaches memory. A flush alone orders nothing across them.
#pragma once

#include <heddle/core/groups.cuh>
#include <heddle/core/team.cuh>
#include <heddle/instructions/fabric.cuh>

namespace heddle::detail::engine {

/// Whether `fabric.*` may run here: the kernel has the code, and this PE has endpoints.
HEDDLE_DEVICE bool fabric_present() {
  return instr::kHasFabric && (state().reach[state().my_pe] & abi::kReachEndpoint) != 0;
}

template <class Group, class Fence>
HEDDLE_DEVICE void by_one_for_all(Group group, Fence fence) {
  HEDDLE_REQUIRE_GROUP(Group);
  static_assert(Group::scope != abi::Scope::grid, "a proxy fence covers one block at most");
  group.sync();  // every thread's accesses and polls before the fence
  if (group.rank() == 0) fence();
  group.sync();  // and its flags and accesses behind it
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
/// in pairs: release before sending a flag, and acquire after seeing it. `acq_rel` is both.
template <Proxy To, Proxy From, MemoryOrder Order, MemoryScope Scope = MemoryScope::system>
HEDDLE_DEVICE void fence() {
  constexpr bool kFabric = To == Proxy::fabric || From == Proxy::fabric;
  constexpr bool kAsync = To == Proxy::async || From == Proxy::async;
  static_assert(Order >= MemoryOrder::acquire, "a fence is MemoryOrder::acquire, release or acq_rel");
  static_assert(!kFabric || Scope == MemoryScope::system,
                "fences of the fabric proxy have only system scope");

  if constexpr (Order == MemoryOrder::acq_rel) {
    // No instruction has both. In this order, what the thread has seen is passed on by its release.
    fence<To, From, MemoryOrder::acquire, Scope>();
    fence<To, From, MemoryOrder::release, Scope>();
  } else {
    // Without endpoints the fabric proxy is the async one, and the generic one for the forms done in
    // software.
    if constexpr (Order == MemoryOrder::acquire) instr::fence_scoped<Order, Scope>();
    if constexpr (kAsync) instr::fence_async();
    if constexpr (kFabric) {
      if constexpr (!kAsync) instr::fence_async_global();
      if (engine::fabric_present()) instr::fence_fabric<To == Proxy::fabric, From == Proxy::fabric, Order>();
    }
    if constexpr (Order == MemoryOrder::release) instr::fence_scoped<Order, Scope>();
  }
}

/// `fence` for every pair of the generic and fabric proxies. Release goes between a flush and the flag or
/// barrier that tells others of it, and acquire between that flag or barrier and the next access.
template <MemoryOrder Order>
HEDDLE_DEVICE void fence_all() {
  if constexpr (Order == MemoryOrder::acq_rel) {
    fence_all<MemoryOrder::acquire>();
    fence_all<MemoryOrder::release>();
  } else {
    fence<Proxy::generic, Proxy::fabric, Order>();
    if (engine::fabric_present()) {
      instr::fence_fabric<true, false, Order>();
      instr::fence_fabric<true, true, Order>();
    }
  }
}

/// These two order the accesses of all threads of a group, for the price of one thread's fence and two syncs.
template <Proxy To, Proxy From, MemoryOrder Order, MemoryScope Scope = MemoryScope::system, class Group>
HEDDLE_DEVICE void fence(Group group) {
  engine::by_one_for_all(group, [] { fence<To, From, Order, Scope>(); });
}
template <MemoryOrder Order, class Group>
HEDDLE_DEVICE void fence_all(Group group) {
  engine::by_one_for_all(group, [] { fence_all<Order>(); });
}

}  // namespace heddle::fabric
