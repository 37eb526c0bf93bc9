// Where a Session's operation goes, which engine takes it there, and the checks of its arguments.
#pragma once

#include <heddle/abi/overlap.hpp>
#include <heddle/fabric/endpoint_address.cuh>
#include <heddle/fabric/transfer.cuh>

namespace heddle::detail::engine {

/// Whether a Session takes endpoints to the heap below `end`, where the team has any.
HEDDLE_DEVICE bool takes_endpoints(const abi::TeamState& team, uint64_t end) {
  return instr::kHasFabric && (team.routes & abi::kForceBulk) == 0 && end <= team.endpoint_end;
}
HEDDLE_DEVICE bool is_bound(Team team, const void* symmetric, uint64_t bytes) {
  return in_heap(symmetric, bytes) && takes_endpoints(team.entry(), offset_of(symmetric) + bytes);
}

}  // namespace heddle::detail::engine

namespace heddle::fabric {

/// A symmetric address on one PE.
template <class T>
struct Remote {
  T* symmetric;
  int pe;
};
/// A symmetric address on every member of a team, the caller included.
template <class T>
struct Replicas {
  T* symmetric;
  Team team;
};

template <class T>
HEDDLE_DEVICE Remote<T> on(int pe, T* symmetric) {
  return {symmetric, pe};
}
template <class T>
HEDDLE_DEVICE Replicas<T> across(Team team, T* symmetric) {
  return {symmetric, team};
}

/// Where `count` elements lie in the job's endpoints, or nowhere unless a Session would reach them by one.
/// That is never so for the caller's own PE. An operation on the result looks nothing up.
template <class T>
HEDDLE_DEVICE UnicastAddress<T> address_of(Remote<T> target, size_t count = 1) {
  const bool reached =
      detail::is_pe(target.pe) && target.pe != detail::state().my_pe &&
      (detail::state().reach[target.pe] & abi::kReachEndpoint) != 0 &&
      engine::is_bound(Team::world(), target.symmetric, detail::saturated_bytes(count, sizeof(T)));
  if (!reached) return {};
  return {engine::port_of(target.pe, true).endpoint, detail::offset_of(target.symmetric)};
}
template <class T>
HEDDLE_DEVICE MulticastAddress<T> address_of(Replicas<T> target, size_t count = 1) {
  const bool reached =
      target.team.valid() && (target.team.entry().routes & abi::kMulticastEndpoint) != 0 &&
      engine::is_bound(target.team, target.symmetric, detail::saturated_bytes(count, sizeof(T)));
  if (!reached) return {};
  return {target.team.entry().multicast_endpoint, detail::offset_of(target.symmetric)};
}

/// Bit i selects the i-th element of every 16 bytes.
struct Mask {
  uint16_t elements;
};

inline constexpr size_t kCounterAlignment = 256;
/// Makes a write add its bytes to this symmetric variable at its target, which is aligned to
/// kCounterAlignment and apart from the data. The count rises in steps of any size.
struct Counter {
  uint64_t* symmetric;

  /// For a target that is an endpoint's address: the counter at `offset` in that endpoint.
  HEDDLE_DEVICE static Counter at(uint64_t offset) {
    return {reinterpret_cast<uint64_t*>(detail::number_of(detail::state().local) + offset)};
  }
};

}  // namespace heddle::fabric

namespace heddle::detail::engine {

enum class Addressed : uint8_t { pe, team, unicast, multicast };

/// One operation as its caller gave it. Only one of `pe`, `team` and `endpoint` applies.
struct Operation {
  void* symmetric;  ///< for an endpoint, its offset taken as one in the span
  const void* shared;
  uint64_t bytes;
  int pe;
  int team;
  Addressed by;
  bool reads;
  uint32_t endpoint = fabric::kNoEndpoint;

  HEDDLE_DEVICE bool to_team() const { return by == Addressed::team; }
  HEDDLE_DEVICE bool to_endpoint() const { return by >= Addressed::unicast; }
  HEDDLE_DEVICE const char* end() const { return static_cast<const char*>(symmetric) + bytes; }
};

template <class T>
HEDDLE_DEVICE Operation operation_on(fabric::Remote<T> at, const void* shared, size_t count, bool reads) {
  return {const_cast<meta::remove_cv_t<T>*>(at.symmetric),
          shared,
          saturated_bytes(count, sizeof(T)),
          at.pe,
          -1,
          Addressed::pe,
          reads};
}
template <class T>
HEDDLE_DEVICE Operation operation_on(fabric::Replicas<T> at, const void* shared, size_t count, bool reads) {
  return {const_cast<meta::remove_cv_t<T>*>(at.symmetric),
          shared,
          saturated_bytes(count, sizeof(T)),
          -1,
          at.team.handle(),
          Addressed::team,
          reads};
}
template <template <class> class Address, class T>
HEDDLE_DEVICE Operation operation_on(Address<T> at, const void* shared, size_t count, bool reads) {
  constexpr bool kUnicast = meta::is_same_v<Address<T>, fabric::UnicastAddress<T>>;
  return {reinterpret_cast<void*>(number_of(state().local) + at.offset),
          shared,
          saturated_bytes(count, sizeof(T)),
          -1,
          -1,
          kUnicast ? Addressed::unicast : Addressed::multicast,
          reads,
          at.endpoint};
}

HEDDLE_OUTLINE void refuse(Operation operation, abi::Fault fault, uint64_t value) {
  abi::Call call = call_of(abi::Kind::fabric, abi::Scope::thread, operation.pe);
  call.route = fabric_present() ? abi::Route::fabric : abi::Route::bulk;
  call.count = operation.bytes;
  call.dst = reinterpret_cast<uintptr_t>(operation.reads ? operation.shared : operation.symmetric);
  call.src = reinterpret_cast<uintptr_t>(operation.reads ? operation.symmetric : operation.shared);
  fail(fault, call, operation.team, value);
}

/// More than any block's shared memory, and few enough for one phase of an mbarrier.
inline constexpr uint64_t kLongestTransfer = instr::kMaxTransactions;

HEDDLE_OUTLINE void check_operation(Operation operation) {
  using abi::Fault;
  const auto shared = reinterpret_cast<uintptr_t>(operation.shared);
  if (operation.to_team() && !Team(operation.team).valid()) refuse(operation, Fault::invalid_team, 0);
  if (operation.by == Addressed::pe && (operation.pe < 0 || operation.pe >= state().n_pes)) {
    refuse(operation, Fault::pe_out_of_range, static_cast<uint64_t>(state().n_pes));
  }
  if (!operation.to_endpoint() && !in_heap(operation.symmetric, operation.bytes)) {
    refuse(operation, operation.reads ? Fault::src_outside_heap : Fault::dst_outside_heap, operation.bytes);
  }
  if (!instr::is_shared(operation.shared)) refuse(operation, Fault::not_shared, shared);
  if (operation.bytes > kLongestTransfer) refuse(operation, Fault::not_shared, shared + operation.bytes - 1);
  if ((reinterpret_cast<uintptr_t>(operation.symmetric) | shared | operation.bytes) % 16 != 0) {
    refuse(operation, Fault::misaligned, 16);
  }
}

HEDDLE_DEVICE void check_counter(Operation operation, uint64_t* counter) {
  Operation of_counter = operation;
  of_counter.symmetric = counter;
  if (!operation.to_endpoint() && !in_heap(counter, 16)) refuse(of_counter, abi::Fault::dst_outside_heap, 16);
  if (reinterpret_cast<uintptr_t>(counter) % fabric::kCounterAlignment != 0) {
    refuse(of_counter, abi::Fault::misaligned, fabric::kCounterAlignment);
  }
  if (operation.bytes != 0 &&
      abi::overlap(offset_of(counter), 8, offset_of(operation.symmetric), operation.bytes)) {
    of_counter.shared = operation.symmetric;
    refuse(of_counter, abi::Fault::overlap, 0);
  }
}

/// Of an operation that names its endpoint.
HEDDLE_DEVICE Port named_port(const Operation& operation) {
  if (!instr::kHasFabric) refuse(operation, abi::Fault::no_fabric_code, 0);
  if (HEDDLE_UNLIKELY(operation.endpoint == fabric::kNoEndpoint || !fabric_present()))
    refuse(operation, abi::Fault::no_endpoint, 0);
  return {operation.by == Addressed::unicast ? Port::Kind::unicast : Port::Kind::multicast, -1,
          operation.endpoint};
}

/// The ports of an operation: one PE, one multicast endpoint, or each member in turn.
class Ports {
 public:
  /// `end` is the highest symmetric address that the operation touches, plus one.
  HEDDLE_DEVICE Ports(const Operation& operation, const void* end) : operation_(operation) {
    const Team team = operation.to_team() ? Team(operation.team) : Team::world();
    const abi::TeamState& entry = team.entry();
    bound_ = takes_endpoints(entry, offset_of(end));
    multicast_ = operation.to_team() && bound_ && (entry.routes & abi::kMulticastEndpoint) != 0;
    forced_ = (entry.routes & abi::kForceFabric) != 0;
  }

  HEDDLE_DEVICE bool multicast() const { return multicast_; }
  HEDDLE_DEVICE int size() const {
    return operation_.to_team() && !multicast_ ? Team(operation_.team).size() : 1;
  }
  HEDDLE_DEVICE Port operator[](int i) const {
    if (operation_.to_endpoint()) return named_port(operation_);
    return multicast_ ? multicast_port_of(operation_.team) : member(i);
  }

  /// The unicast port of team rank `rank`, or of the one PE.
  HEDDLE_DEVICE Port member(int rank) const {
    Operation to_one = operation_;
    if (operation_.to_team()) to_one.pe = Team(operation_.team).pe(rank);
    const bool has_endpoint =
        to_one.pe != state().my_pe && (state().reach[to_one.pe] & abi::kReachEndpoint) != 0;
    const bool mapped = is_mapped(to_one.pe);
    if (!instr::kHasFabric && has_endpoint && (forced_ || !mapped))
      refuse(to_one, abi::Fault::no_fabric_code, 0);
    if (!(has_endpoint && bound_) && !mapped) refuse(to_one, abi::Fault::unreachable, 0);
    return port_of(to_one.pe, has_endpoint && bound_);
  }

 private:
  Operation operation_;
  bool bound_;
  bool multicast_;
  bool forced_;
};

}  // namespace heddle::detail::engine
