// The calls of <heddle/host/calls.hpp>.
#include <fmt/core.h>
#include <heddle/nvshmem/constants.h>

#include <heddle/abi/overlap.hpp>
#include <heddle/host/calls.hpp>

#include "base/error.hpp"
#include "host/api/boundary.hpp"
#include "host/api/one_sided.hpp"
#include "host/fused/experts.hpp"
#include "host/fused/norm.hpp"
#include "host/kernels/pair_kernel.hpp"
#include "host/kernels/reach.hpp"
#include "host/streams/collectives.hpp"
#include "host/streams/order.hpp"
#include "host/trace/stream_span.hpp"

namespace heddle::host {
namespace {

PairSide checked_side(const runtime::Session& session, int team, const char* name,
                      const calls::Message* message) {
  if (message == nullptr) return {};
  const int pe = session.pe_of(team, message->rank);
  if (message->count > kMostPairBytes / message->element_bytes)
    throw Error(Status::invalid_value,
                fmt::format("{} elements are 1 TiB or more. Check the count.", message->count));
  const uint64_t bytes = message->count * message->element_bytes;
  if (bytes != 0 && message->data == nullptr)
    throw Error(Status::invalid_value,
                fmt::format("{} is null. Pass a buffer of {} elements.", name, message->count));
  if (bytes != 0) check_reachable(session, name, message->data);
  if (session.in_heap(message->data, 1)) session.check_heap_range(name, message->data, bytes);
  if ((session.reach(pe) & abi::kReachMapped) == 0 && session.state().network == nullptr) {
    throw Error(Status::not_supported,
                fmt::format("PE {} is neither mapped nor on the network. Check HEDDLE_MAP_PEERS.", pe));
  }
  return {static_cast<char*>(message->data), bytes, pe};
}

}  // namespace

void calls::collective(const char* name, const Collective& call, const OnStream& on) {
  or_throw(name, [&] { enqueue_collective(call, on, Buffers::any); });
}

void calls::all_reduce_norm(const char* name, int team, abi::Type type, const NormRows<uint16_t>& rows,
                            const OnStream& on) {
  or_throw(name, [&] { enqueue_norm(team, type, rows, on); });
}

void calls::experts(const char* name, const ExpertView& view, const ExpertStep& step, CUstream_st* stream) {
  or_throw(name, [&] { enqueue_experts(view, step, stream); });
}

void calls::exchange(const char* name, int team, const Message* sent, const Message* received,
                     CUstream_st* stream) {
  or_throw(name, [&] {
    const runtime::Session& session = runtime::ensure_session();
    const runtime::StreamShare& world = session.stream_share(0);
    const PairCall call{checked_side(session, team, "source", sent),
                        checked_side(session, team, "dest", received), team,
                        session.state().local + world.area.pairs_offset, world.area.pair_lanes};
    const auto number = [](const char* address) { return reinterpret_cast<uintptr_t>(address); };
    if (call.sent.bytes != 0 && call.received.bytes != 0 &&
        abi::overlap(number(call.sent.data), call.sent.bytes, number(call.received.data),
                     call.received.bytes))
      throw Error(Status::invalid_value, "the source and the destination overlap. Use separate buffers.");

    std::vector<Claim> claims;
    if (sent != nullptr) claims.push_back({Claim::sends, 0, call.sent.pe, call.sent.pe + 1});
    if (received != nullptr) claims.push_back({Claim::receives, 0, call.received.pe, call.received.pe + 1});
    Turn turn(claims, stream);
    const PairSide& traced = sent != nullptr ? call.sent : call.received;
    StreamSpan span(session,
                    trace_one_sided(session, sent != nullptr ? abi::Kind::send : abi::Kind::receive,
                                    traced.pe, traced.bytes),
                    stream);
    launch_pair(call, stream);
    span.end();
    turn.end();
  });
}

void calls::copy(const char* name, int team, const Copy& call, CUstream_st* stream) {
  or_throw(name, [&] {
    size_t bytes = 0;
    if (__builtin_mul_overflow(call.count, call.element_bytes, &bytes)) bytes = SIZE_MAX;
    transfer({name, stream}, {.kind = call.kind,
                              .dst = call.dst,
                              .src = call.src,
                              .count = bytes,
                              .pe = runtime::ensure_session().pe_of(team, call.rank),
                              .signal = call.signal.address,
                              .signal_value = call.signal.value,
                              .signal_op = call.signal.adds ? NVSHMEM_SIGNAL_ADD : NVSHMEM_SIGNAL_SET});
  });
}

void calls::wait_at_least(const char* name, const uint64_t* signal, uint64_t value, CUstream_st* stream) {
  or_throw(name, [&] {
    wait_for_all({name, stream},
                 {.variables = signal, .width = sizeof value, .compare = NVSHMEM_CMP_GE, .wanted = value});
  });
}

void calls::quiet(const char* name, CUstream_st* stream) {
  or_throw(name, [&] { host::quiet({name, stream}); });
}

}  // namespace heddle::host
