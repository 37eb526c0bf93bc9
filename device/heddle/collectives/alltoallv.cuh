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
/// An incoming note is the second line of a slot, an outgoing one the third.
class Notes {
 public:
  /// The notes that go with the round `rounds_ahead` from the current one.
  HEDDLE_DEVICE Notes(Exchange x, uint32_t rounds_ahead) : x_(x) { x_.epoch += rounds_ahead; }
  HEDDLE_DEVICE Line* incoming(int member) const { return reinterpret_cast<Line*>(x_.slot(member)) + 1; }
  HEDDLE_DEVICE Line* outgoing(int member) const { return incoming(member) + 1; }
  HEDDLE_DEVICE uint64_t read(int member) const { return payload_of(instr::load(incoming(member))); }
  HEDDLE_DEVICE void write(int member, uint64_t value) const {
    instr::store(outgoing(member), line_of(value, 0));
  }

 private:
  Exchange x_;
};

template <class Group, class Route>
HEDDLE_DEVICE void deliver_notes(Group group, Direct<Route>& job) {
  group.sync();  // the notes are written before other threads send them
  HEDDLE_NO_UNROLL
  for (int member = 0; member < job.x.size(); ++member) {
    const Notes notes(job.x, 1);
    job.route.put(group, job.x, member, notes.incoming(job.x.rank()), notes.outgoing(member), sizeof(Line));
  }
  complete_moves(group, job);
}

/// Like Direct, this stays on the stack.
template <class Count>
struct Blocks {
  Splits<Count> splits;
  uint64_t capacity;
  uint32_t element_bytes;
  uint64_t sent = 0;  ///< elements, to the members before the current one
};

/// Works out where the block from `member` goes.
template <class Count>
HEDDLE_DEVICE void place_block(const Exchange& x, const Blocks<Count>& blocks, int member, bool reports) {
  const Notes counts(x, 0);
  uint64_t offset = 0;
  HEDDLE_NO_UNROLL
  for (int before = 0; before < member; ++before) offset += counts.read(before);
  const uint64_t count = counts.read(member);
  if (HEDDLE_UNLIKELY(offset + count > blocks.capacity)) {
    abi::Call call = x.team.channel_state().call;
    call.pe = member;
    call.count = blocks.capacity;
    fail(abi::Fault::count_overflow, call, x.team.handle(), offset + count);
  }
  Notes(x, 1).write(member, offset);
  if (reports && blocks.splits.received_counts)
    blocks.splits.received_counts[member] = static_cast<Count>(count);
  if (reports && blocks.splits.received_offsets)
    blocks.splits.received_offsets[member] = static_cast<Count>(offset);
}

template <class Group, class Route, class Count>
HEDDLE_OUTLINE void alltoallv_direct(Group group, Direct<Route>& job, Blocks<Count>& blocks) {
  const Splits<Count>& splits = blocks.splits;
  for_members(group, job.x.size(), [&](int member) {
    Notes(job.x, 1).write(member, saturated_bytes(static_cast<uint64_t>(splits.send_counts[member]), 1));
  });
  deliver_notes(group, job);  // also: every destination is ready
  for_members(group, job.x.size(),
              [&](int member) { place_block(job.x, blocks, member, job.share.index == 0); });
  deliver_notes(group, job);

  HEDDLE_NO_UNROLL
  for (int member = 0; member < job.x.size(); ++member) {
    const auto count = static_cast<uint64_t>(splits.send_counts[member]);
    const uint64_t from =
        splits.send_offsets ? static_cast<uint64_t>(splits.send_offsets[member]) : blocks.sent;
    const Range part = job.share.cut({0, count * blocks.element_bytes});
    blocks.sent += count;
    job.route.put(group, job.x, member,
                  job.dst + Notes(job.x, 0).read(member) * blocks.element_bytes + part.first,
                  job.src + from * blocks.element_bytes + part.first, part.count);
  }
  complete_moves(group, job);
}

template <class Group, class Count, class Stage>
HEDDLE_DEVICE void alltoallv_bytes(Group group, Team team, Request request, Splits<Count> splits,
                                   Stage staging) {
  request.fits_lines = false;
  run_collective<Half::both>(group, team, request, staging, NoShots{}, [&](auto& run) {
    run.commit(3);
    Blocks<Count> blocks{splits, request.capacity, request.element_bytes};
    run.run_direct(request, [&](auto& job) { alltoallv_direct(run.group, job, blocks); });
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
