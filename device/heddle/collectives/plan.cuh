// Chooses a call's algorithm and route, from what all members share: the team, the operation, the scope, the
// type and the count. Symmetric offsets matter only where the switch or the endpoints hold part of the heap.
#pragma once

#include <heddle/collectives/request.cuh>
#include <heddle/instructions/bulk.cuh>
#include <heddle/routes/mailbox_lines.cuh>

namespace heddle::detail {

struct Plan {
  abi::Algorithm algorithm;
  abi::Route route;
};

/// A member's slice of a two-shot message: whole lines.
HEDDLE_DEVICE uint32_t mailbox_slice(uint32_t bytes, int members) {
  const uint32_t line_for_each = kLinePayload * static_cast<uint32_t>(members);
  return (bytes + line_for_each - 1) / line_for_each * kLinePayload;
}

/// For a mapped team.
HEDDLE_DEVICE abi::Algorithm choose_algorithm(const Request& request, abi::Scope scope, const Exchange& x) {
  if (!request.has_payload()) return abi::Algorithm::flags;
  if (!request.fits_lines || request.bytes() > abi::kLargeMailboxBytes) return abi::Algorithm::direct;
  const abi::Tuning& tuning = state().tuning;
  const int tuned = scope == abi::Scope::thread ? 0 : (scope == abi::Scope::warp ? 1 : 2);
  const auto bytes = static_cast<uint32_t>(request.bytes());
  const auto members = static_cast<uint32_t>(x.size());
  const uint32_t counted = members < abi::kLeastCountedMembers ? abi::kLeastCountedMembers : members;
  const uint32_t capacity = x.message_bytes() / 2;

  const bool one_message = request.kind == abi::Kind::reduce || request.kind == abi::Kind::broadcast;
  const bool one_shot =
      all_of(bytes <= capacity, bytes * counted <= (one_message ? tuning.one_shot : tuning.mailbox)[tuned]);
  // The capacity is whole lines, as slices are. A pair sends as much in two shots as in one.
  const bool two_shot =
      all_of(one_message, members > 2, bytes <= capacity * members, bytes <= tuning.two_shot[tuned]);
  return one_shot ? abi::Algorithm::one_shot : (two_shot ? abi::Algorithm::two_shot : abi::Algorithm::direct);
}

/// The route of flags and small messages on a mapped team. The switch carries those that are the same for
/// all.
HEDDLE_DEVICE abi::Route mailbox_route(const Request& request, const Exchange& x) {
  const bool differ = request.kind == abi::Kind::alltoall || request.kind == abi::Kind::reducescatter;
  return instr::kHasMultimem && !differ && x.has(abi::kMulticast) ? abi::Route::multimem : abi::Route::peer;
}

/// Whether the symmetric buffers lie below the offset `end`.
HEDDLE_DEVICE bool buffers_below(const Request& request, int members, uint64_t end) {
  const uint64_t dst_extent = request.dst_extent(members);
  return request.is_empty() ||
         ((!request.dst_is_symmetric() || offset_of(request.dst) + dst_extent <= end) &&
          (!request.src_is_symmetric() || offset_of(request.src) + request.src_extent(members) <= end));
}

/// The staged route that a call with shared memory takes, or `peer` for none.
HEDDLE_DEVICE abi::Route choose_staged_route(const Request& request, abi::Scope scope, const Exchange& x) {
  if (instr::kHasBulk && x.has(abi::kForceBulk) && x.has(abi::kMapped)) return abi::Route::bulk;
  const bool wanted =
      x.has(abi::kForceFabric) || !x.has(abi::kMapped) ||
      (scope != abi::Scope::thread && request.has_payload() && request.bytes() >= state().tuning.fabric);
  const bool possible = instr::kHasFabric && x.has(abi::kEndpoints);
  return wanted && possible && buffers_below(request, x.size(), x.team.entry().endpoint_end)
             ? abi::Route::fabric
             : abi::Route::peer;
}

HEDDLE_DEVICE Plan choose_plan(const Request& request, abi::Scope scope, const Exchange& x, bool staged) {
  const abi::Algorithm unbuffered = request.has_payload() ? abi::Algorithm::direct : abi::Algorithm::flags;
  if (staged) {
    const abi::Route route = choose_staged_route(request, scope, x);
    if (route != abi::Route::peer) return {unbuffered, route};
  }
  if (HEDDLE_UNLIKELY(!x.has(abi::kMapped))) return {unbuffered, abi::Route::network};

  const abi::Algorithm algorithm = choose_algorithm(request, scope, x);
  if (algorithm != abi::Algorithm::direct) return {algorithm, mailbox_route(request, x)};
  const bool on_switch = instr::kHasMultimem && x.has(abi::kMulticast) && request.fits_switch &&
                         buffers_below(request, x.size(), x.team.entry().multicast_end);
  return {algorithm, on_switch ? abi::Route::multimem : abi::Route::peer};
}

/// The upper half of the call's flags. A difference in one field always changes it, for counts and offsets
/// as long as it lies within 15 bits. The scope is left out: members may mix scopes that plan alike.
HEDDLE_DEVICE uint32_t hash_of(const abi::Call& call, const Request& request) {
  const auto fold = [](uint64_t value) {
    return static_cast<uint32_t>(value) + static_cast<uint32_t>(value >> 15) * 0x3c6fU +
           static_cast<uint32_t>(value >> 32) * 0x2545U;
  };
  uint32_t hash = static_cast<uint32_t>(call.kind) * 0x4f1bU + static_cast<uint32_t>(call.type) * 0x1d8dU +
                  static_cast<uint32_t>(call.op) * 0x6a09U + static_cast<uint32_t>(call.algorithm) * 0x0b67U +
                  static_cast<uint32_t>(call.route) * 0x510fU +
                  (call.staged && request.has_payload() ? 0x1f83U : 0) + call.last_block * 0x5be1U +
                  static_cast<uint32_t>(call.pe) * 0x428bU + fold(call.count);
  // These algorithms use this PE's offsets on the other members.
  if (call.algorithm == abi::Algorithm::direct && !request.is_empty()) {
    if (request.dst_is_symmetric()) hash += fold(offset_of(request.dst)) * 0x7137U;
    if (request.src_is_symmetric()) hash += fold(offset_of(request.src)) * 0x35c1U;
  }
  return hash << 17 | 1U << 16;
}

}  // namespace heddle::detail
