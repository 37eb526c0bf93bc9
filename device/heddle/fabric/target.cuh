// Where a Session's operation goes, which engine takes it there, and the checks of its arguments.
#pragma once

#include <heddle/fabric/transfer.cuh>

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

/// Bit i selects the i-th element of every 16 bytes.
struct Mask {
  uint16_t elements;
};

inline constexpr size_t kCounterAlignment = 256;
/// Makes a write add its bytes to this symmetric variable at its target, which is aligned to
/// kCounterAlignment and apart from the data. The count rises in steps of any size.
struct Counter {
  uint64_t* symmetric;
};

}  // namespace heddle::fabric

namespace heddle::detail::engine {

/// One operation as its caller gave it. Exactly one of `pe` and `team` applies.
struct Request {
  const void* symmetric;
  const void* shared;
  uint64_t bytes;
  int pe;
  int team;
  bool to_team;
  bool reads;
};

template <class T>
HEDDLE_DEVICE Request request(fabric::Remote<T> at, const void* shared, size_t count, bool reads) {
  return {at.symmetric, shared, saturated_bytes(count, sizeof(T)), at.pe, -1, false, reads};
}
template <class T>
HEDDLE_DEVICE Request request(fabric::Replicas<T> at, const void* shared, size_t count, bool reads) {
  return {at.symmetric, shared, saturated_bytes(count, sizeof(T)), -1, at.team.handle(), true, reads};
}

HEDDLE_OUTLINE void refuse(Request request, abi::Fault fault, uint64_t value) {
  abi::Call call{};
  call.kind = abi::Kind::fabric;
  call.route = fabric_present() ? abi::Route::fabric : abi::Route::bulk;
  call.pe = request.pe;
  call.count = request.bytes;
  call.dst = reinterpret_cast<uintptr_t>(request.reads ? request.shared : request.symmetric);
  call.src = reinterpret_cast<uintptr_t>(request.reads ? request.symmetric : request.shared);
  fail(fault, call, request.team, value);
}

/// More than any block's shared memory, and few enough for one phase of an mbarrier.
inline constexpr uint64_t kLongestTransfer = instr::kMaxTransactions;

HEDDLE_OUTLINE void check_request(Request request) {
  using abi::Fault;
  const auto shared = reinterpret_cast<uintptr_t>(request.shared);
  if (request.to_team && !Team(request.team).valid()) refuse(request, Fault::invalid_team, 0);
  if (!request.to_team && (request.pe < 0 || request.pe >= state().n_pes)) {
    refuse(request, Fault::pe_out_of_range, static_cast<uint64_t>(state().n_pes));
  }
  if (!in_heap(request.symmetric, request.bytes)) {
    refuse(request, request.reads ? Fault::src_outside_heap : Fault::dst_outside_heap, request.bytes);
  }
  if (!instr::is_shared(request.shared)) refuse(request, Fault::not_shared, shared);
  if (request.bytes > kLongestTransfer) refuse(request, Fault::not_shared, shared + request.bytes - 1);
  if ((reinterpret_cast<uintptr_t>(request.symmetric) | shared | request.bytes) % 16 != 0) {
    refuse(request, Fault::misaligned, 16);
  }
}

HEDDLE_DEVICE void check_counter(Request request, uint64_t* counter) {
  Request of_counter = request;
  of_counter.symmetric = counter;
  if (!in_heap(counter, 16)) refuse(of_counter, abi::Fault::dst_outside_heap, 16);
  if (reinterpret_cast<uintptr_t>(counter) % fabric::kCounterAlignment != 0) {
    refuse(of_counter, abi::Fault::misaligned, fabric::kCounterAlignment);
  }
  if (offset_of(counter) - offset_of(request.symmetric) < request.bytes) {
    of_counter.shared = request.symmetric;
    refuse(of_counter, abi::Fault::overlap, 0);
  }
}

/// The ports of a request: one PE, one multicast endpoint, or each member in turn.
class Ports {
 public:
  /// `end` is the highest symmetric address that the operation touches, plus one.
  HEDDLE_DEVICE Ports(const Request& request, const void* end) : request_(request) {
    const Team team = request.to_team ? Team(request.team) : Team::world();
    const abi::TeamState& entry = team.entry();
    bound_ =
        instr::kHasFabric && (entry.routes & abi::kForceBulk) == 0 && offset_of(end) <= entry.endpoint_end;
    multicast_ = request.to_team && bound_ && (entry.routes & abi::kMulticastEndpoint) != 0;
    forced_ = (entry.routes & abi::kForceFabric) != 0;
  }

  HEDDLE_DEVICE bool multicast() const { return multicast_; }
  HEDDLE_DEVICE int size() const { return request_.to_team && !multicast_ ? Team(request_.team).size() : 1; }
  HEDDLE_DEVICE Port operator[](int i) const {
    return multicast_ ? multicast_port_of(request_.team) : member(i);
  }

  /// The unicast port of team rank `rank`, or of the one PE.
  HEDDLE_DEVICE Port member(int rank) const {
    Request to_one = request_;
    if (request_.to_team) to_one.pe = Team(request_.team).pe(rank);
    const bool has_endpoint =
        to_one.pe != state().my_pe && (state().reach[to_one.pe] & abi::kReachEndpoint) != 0;
    const bool mapped = is_mapped(to_one.pe);
    if (!instr::kHasFabric && has_endpoint && (forced_ || !mapped))
      refuse(to_one, abi::Fault::no_fabric_code, 0);
    if (!(has_endpoint && bound_) && !mapped) refuse(to_one, abi::Fault::unreachable, 0);
    return port_of(to_one.pe, has_endpoint && bound_);
  }

 private:
  Request request_;
  bool bound_;
  bool multicast_;
  bool forced_;
};

}  // namespace heddle::detail::engine
