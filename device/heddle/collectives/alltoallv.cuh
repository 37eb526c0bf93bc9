// Alltoall with counts that only the senders know, and only on the device.
//   1. Tell each member how much it gets; meet.
//   2. Pack the blocks in team order, and tell each member where its block goes; meet.
//   3. Write the blocks there; meet.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 8 "heddle/collectives/alltoallv.cuh" 3
#endif

#include <heddle/abi/splits.hpp>
#include <heddle/collectives/call.cuh>

namespace heddle {
namespace detail {

/// A number for one member, kept in the mailbox as a line whose flags are zero, so that no poll takes it.
/// Notes for the next round: the incoming one in a slot's second line, the outgoing one in its third.
struct Notes {
  Exchange next;

  HEDDLE_DEVICE explicit Notes(const Exchange& x) : next(x) { next.next_round(); }
  HEDDLE_DEVICE Line* incoming(int member) const { return reinterpret_cast<Line*>(next.slot(member)) + 1; }
  HEDDLE_DEVICE Line* outgoing(int member) const { return incoming(member) + 1; }
  HEDDLE_DEVICE uint64_t read(int member) const { return payload_of(instr::load(incoming(member))); }
  HEDDLE_DEVICE void write(int member, uint64_t value) const {
    instr::store(outgoing(member), Line{static_cast<uint32_t>(value), value >> 32});
  }

  template <class Group, class Route>
  HEDDLE_DEVICE void deliver(Group group, Route& route, Exchange& x) const {
    group.sync();  // the notes are written before other threads send them
    HEDDLE_NO_UNROLL
    for (int member = 0; member < x.size(); ++member) {
      route.put(group, x, member, incoming(x.rank()), outgoing(member), sizeof(Line));
    }
    complete_moves(group, route, x);
  }
};

template <class Group, class Route, class Count>
HEDDLE_OUTLINE void alltoallv_direct(Group group, Route route, Exchange x, Share share, char* dst,
                                     uint64_t capacity, const char* src, uint32_t element_bytes,
                                     Splits<Count> splits) {
  const auto first = static_cast<int>(group.rank());
  const auto threads = static_cast<int>(group.size());
  const Notes counts(x);
  for (int member = first; member < x.size(); member += threads) {
    counts.write(member, saturated_bytes(static_cast<uint64_t>(splits.send_counts[member]), 1));
  }
  counts.deliver(group, route, x);  // also: every destination is ready

  const Notes offsets(x);
  for (int member = first; member < x.size(); member += threads) {
    uint64_t offset = 0;
    HEDDLE_NO_UNROLL
    for (int before = 0; before < member; ++before) offset += counts.read(before);
    const uint64_t count = counts.read(member);
    if (HEDDLE_UNLIKELY(offset + count > capacity)) {
      abi::Call call = x.team.channel_state().call;
      call.pe = member;
      call.count = capacity;
      fail(abi::Fault::count_overflow, call, x.team.handle(), offset + count);
    }
    offsets.write(member, offset);
    if (share.index == 0 && splits.received_counts)
      splits.received_counts[member] = static_cast<Count>(count);
    if (share.index == 0 && splits.received_offsets)
      splits.received_offsets[member] = static_cast<Count>(offset);
  }
  offsets.deliver(group, route, x);

  uint64_t packed = 0;
  HEDDLE_NO_UNROLL
  for (int member = 0; member < x.size(); ++member) {
    const auto count = static_cast<uint64_t>(splits.send_counts[member]);
    const uint64_t from = splits.send_offsets ? static_cast<uint64_t>(splits.send_offsets[member]) : packed;
    const Range part = share.cut({0, count * element_bytes});
    packed += count;
    route.put(group, x, member, dst + offsets.read(member) * element_bytes + part.first,
              src + from * element_bytes + part.first, part.count);
  }
  complete_moves(group, route, x);
}

template <class Group, class Count, class Stage>
HEDDLE_DEVICE void alltoallv_bytes(Group group, Team team, Request request, Splits<Count> splits,
                                   Stage staging) {
  request.fits_lines = false;
  run_collective(group, team, request, staging, [&](auto run) {
    run.commit(3);
    run.with_route([&](auto route) {
      alltoallv_direct(run.group, route, run.x, run.share, static_cast<char*>(request.dst), request.capacity,
                       static_cast<const char*>(request.src), request.element_bytes, splits);
    });
  });
}

}  // namespace detail

/// Sends `splits.send_counts[j]` elements to member j. What arrives is packed in `dst` in team order.
/// `dst` is symmetric and holds `capacity` elements, the same on all members; more is an error.
/// `src` is any local memory apart from it, and the outputs of `splits` are apart from its inputs.
template <class Group, class T, class Count, class Stage = FileStaging>
HEDDLE_DEVICE void alltoallv(Group group, Team team, T* dst, size_t capacity, const T* src,
                             Splits<Count> splits, Stage staging = {}) {
  auto request = detail::Request::of<detail::LayoutOf<T>>(abi::Kind::alltoallv, type_of<T>, dst, src, 0);
  request.capacity = capacity;
  detail::alltoallv_bytes(group, team, request, splits, staging);
}

}  // namespace heddle
