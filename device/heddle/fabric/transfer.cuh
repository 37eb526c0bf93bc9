// One thread's transfers between shared memory and a port, by `fabric.*` or by the bulk engine.
// Addresses and sizes are multiples of 16, and nothing here checks them.
#pragma once

#include <heddle/fabric/completion.cuh>

namespace heddle::detail::engine {

/// The far end of a transfer. Whether a symmetric address is reached by its offset or by a pointer.
struct Port {
  enum class Kind : uint8_t { mapped, unicast, multicast };
  Kind kind;
  int pe;  ///< of a mapped or unicast port
  uint32_t endpoint;

  HEDDLE_DEVICE bool mapped() const { return !instr::kHasFabric || kind == Kind::mapped; }
  HEDDLE_DEVICE instr::FabricAddress address(const void* symmetric) const {
    return {offset_of(symmetric), endpoint, kind == Kind::multicast};
  }
};

/// This PE is always taken as mapped: that crosses no link, and not every GPU may address its own endpoint.
HEDDLE_DEVICE Port port_of(int pe, bool by_endpoint) {
  const bool remote = by_endpoint && pe != state().my_pe;
  return {remote ? Port::Kind::unicast : Port::Kind::mapped, pe,
          state().first_endpoint + static_cast<uint32_t>(pe)};
}
HEDDLE_DEVICE Port multicast_port_of(Team team) {
  return {Port::Kind::multicast, -1, team.entry().multicast_endpoint};
}

/// How much of `length` from `first` on lies below `end`. Not `min(length, end - first)`, which ptxas 13.0
/// gets wrong where `end` reaches a called function as a constant.
HEDDLE_DEVICE uint32_t length_within(uint32_t first, uint32_t length, uint32_t end) {
  return (first + length < end ? first + length : end) - first;
}

/// The bytes `from` up to `to` of sixteen.
HEDDLE_DEVICE uint16_t byte_mask(uint32_t from, uint32_t to) {
  return static_cast<uint16_t>((1U << to) - (1U << from));
}

// The two ways to write. Each gives the instruction of either engine.

struct Overwrite {
  uint16_t mask = instr::kEveryByte;

  HEDDLE_DEVICE void by_fabric(instr::FabricAddress to, const void* shared, uint32_t bytes, uint64_t* barrier,
                               uint64_t counter) const {
    instr::fabric_put(to, shared, bytes, barrier, mask, counter);
  }
  HEDDLE_DEVICE void by_bulk(void* to, const void* shared, uint32_t bytes) const {
    if (mask == instr::kEveryByte) return instr::bulk_store(to, shared, bytes);
    store_masked(Thread{}, to, shared, bytes);
  }
  /// Hopper's engine has no mask, so threads store the bytes.
  template <class Group>
  HEDDLE_DEVICE void store_masked(Group group, void* to, const void* shared, uint32_t bytes) const {
    HEDDLE_NO_UNROLL
    for (uint32_t i = group.rank(); i < bytes; i += group.size()) {
      if ((mask >> i % 16 & 1U) != 0)
        instr::store(static_cast<char*>(to) + i, static_cast<const char*>(shared)[i]);
    }
  }
};

template <instr::Operand Type, abi::Operator Op>
struct Combine {
  HEDDLE_DEVICE static void by_fabric(instr::FabricAddress to, const void* shared, uint32_t bytes,
                                      uint64_t* barrier, uint64_t counter) {
    instr::fabric_red<Type, Op>(to, shared, bytes, barrier, counter);
  }
  HEDDLE_DEVICE static void by_bulk(void* to, const void* shared, uint32_t bytes) {
    instr::bulk_reduce<Type, Op>(to, shared, bytes);
  }
};

/// The caller has put `instr::fence_async_shared()` between the threads' last use of `shared` and this.
template <class Tracker, class How>
HEDDLE_DEVICE void issue_write(Tracker tracker, How how, Port port, void* dst, const void* shared,
                               uint32_t bytes) {
  if (port.mapped()) return how.by_bulk(on_pe(dst, port.pe), shared, bytes);
  tracker.track(bytes / 16, [&](uint64_t* barrier) {
    how.by_fabric(port.address(dst), shared, bytes, barrier, instr::kUncounted);
  });
}

/// A write that adds its bytes to `counter` at the port. Where no instruction does that, the write is
/// completed first and the count sent after it.
template <class How>
HEDDLE_DEVICE void issue_counted_write(fabric::Workspace* space, How how, Port port, void* dst,
                                       const void* shared, uint32_t bytes, uint64_t* counter) {
  using fabric::Proxy;
  if (port.mapped()) {
    how.by_bulk(on_pe(dst, port.pe), shared, bytes);
    instr::bulk_commit();
    instr::bulk_wait();
    fabric::fence<Proxy::generic, Proxy::async, MemoryOrder::release>();  // the data before the count
    instr::atomic<instr::Atomic::add>(on_pe(counter, port.pe), uint64_t{bytes});
  } else if (state().counted_endpoints) {
    Metered{space}.track(bytes / 16, [&](uint64_t* barrier) {
      how.by_fabric(port.address(dst), shared, bytes, barrier, offset_of(counter));
    });
  } else {
    begin_alone(space, bytes / 16);
    how.by_fabric(port.address(dst), shared, bytes, &space->lone_barrier, instr::kUncounted);
    if (!end_alone(space)) return;              // data that may be missing must not be counted
    fabric::fence_all<MemoryOrder::release>();  // the data before the count
    begin_alone(space, 1);
    space->operand[0] = bytes;
    space->operand[1] = 0;
    instr::fence_async_shared();
    Combine<instr::Operand::u64, abi::Operator::sum>::by_fabric(port.address(counter), space->operand, 16,
                                                                &space->lone_barrier, instr::kUncounted);
    end_alone(space);
  }
}

HEDDLE_DEVICE void get_on(uint64_t* barrier, void* shared, Port port, const void* src, uint32_t bytes) {
  if (port.mapped()) return instr::bulk_load(shared, on_pe(src, port.pe), bytes, barrier);
  instr::fabric_get(shared, port.address(src), bytes, barrier);
}

/// Fenced like a write. Through this PE's own port `src` may be any global memory.
template <class Tracker>
HEDDLE_DEVICE void issue_get(Tracker tracker, void* shared, Port port, const void* src, uint32_t bytes) {
  tracker.track(bytes, [&](uint64_t* barrier) { get_on(barrier, shared, port, src, bytes); });
}

/// Runs `issue(barrier)`, one pull-reduction of `bytes`, on all 32 lanes of the calling warp.
template <class Issue>
HEDDLE_DEVICE void track_warp(fabric::Workspace* space, uint32_t bytes, Issue issue) {
  const bool first = Warp::rank() == 0;
  const bool booked = instr::from_first_lane(first && book(space, bytes) ? 1 : 0) != 0;
  if (first && !booked) begin_alone(space, bytes);
  Warp::sync();
  issue(booked ? &space->barrier : &space->lone_barrier);
  if (booked) return;
  submit_operations();
  Warp::sync();
  if (first) end_alone(space);
  Warp::sync();
}

}  // namespace heddle::detail::engine
