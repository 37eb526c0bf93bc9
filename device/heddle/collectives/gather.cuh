// Fcollect and alltoall: every member gets one block from each.
//   one shot  Send each member its block through the mailbox; unpack what arrives.
//   direct    Meet, so that every destination is ready; write into them; meet.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 7 "heddle/collectives/gather.cuh" 3
#endif

#include <heddle/collectives/shots.cuh>

namespace heddle {
namespace detail {

template <abi::Kind kKind, class Group, class Route>
HEDDLE_OUTLINE void gather_direct(Group group, Direct<Route>& job) {
  meet(group, job);  // what a member did with its destination before its call comes first
  // Each member starts at its right-hand neighbour, so that no link takes all the traffic at once.
  HEDDLE_NO_UNROLL
  for (int turn = 1; turn <= (kKind == abi::Kind::fcollect ? 1 : job.x.size()); ++turn) {
    const Range part = job.share.cut({0, job.bytes});
    char* target = job.dst + static_cast<uint32_t>(job.x.rank()) * job.bytes + part.first;
    const char* src = job.src + part.first;
    if constexpr (kKind == abi::Kind::fcollect) {
      job.route.put_all(group, job.x, target, src, part.count, target == src);
    } else {
      const int member = job.x.after(turn);
      job.route.put(group, job.x, member, target, src + static_cast<uint32_t>(member) * job.bytes,
                    part.count);
    }
  }
  complete_moves(group, job);
}

template <Half kHalf, abi::Kind kKind, class Group, class Stage>
HEDDLE_DEVICE bool gather(Group group, Team team, const Request& request, Stage staging) {
  const auto one_shot = [](auto mailbox, auto& run, const Request& small) {
    const auto bytes = static_cast<uint32_t>(small.bytes());
    const Parts destination = Parts::each(small.dst, bytes, bytes * static_cast<uint32_t>(run.x.size()));
    open_shot(mailbox, run,
              kKind == abi::Kind::fcollect ? Parts::same(small.src, bytes) : destination.at(small.src));
    mailbox.receive(run.group, run.x, destination, EveryMember{});
    run.group.sync();  // the destination is whole, and the buffer free, for every thread
  };
  return run_collective<kHalf>(group, team, request, staging, one_shot, [&](auto& run) {
    run.commit(2);
    run.run_direct(request, [&](auto& job) { gather_direct<kKind>(run.group, job); });
  });
}

template <Half kHalf, abi::Kind kKind, class Element, class Group, class Stage>
HEDDLE_OUTLINE bool gather_half(Group group, Team team, abi::Type type, void* dst, const void* src,
                                uint64_t count, Stage staging) {
  return gather<kHalf, kKind>(group, team, Request::of<Element>(kKind, type, dst, src, count), staging);
}

template <abi::Kind kKind, class Element, class... Arguments>
HEDDLE_DEVICE void gather_call(Arguments... arguments) {
  if (!gather_half<Half::usual, kKind, Element>(arguments...))
    gather_half<Half::rest, kKind, Element>(arguments...);
}

}  // namespace detail

/// Concatenates every member's `count` elements, in team order, in every member's `dst`.
/// `dst` is symmetric. `src` is any local memory, or this member's own block of `dst`. With T = void, counts
/// bytes.
template <class Group, class T, class Stage = FileStaging>
HEDDLE_DEVICE void fcollect(Group group, Team team, T* dst, const T* src, size_t count, Stage staging = {}) {
  detail::gather_call<abi::Kind::fcollect, detail::LayoutOf<T>>(group, team, type_of<T>, dst, src, count,
                                                                staging);
}

/// Block j of member i's `src`, of `count` elements, becomes block i of member j's `dst`.
/// `dst` is symmetric. `src` is any local memory apart from it.
template <class Group, class T, class Stage = FileStaging>
HEDDLE_DEVICE void alltoall(Group group, Team team, T* dst, const T* src, size_t count, Stage staging = {}) {
  detail::gather_call<abi::Kind::alltoall, detail::LayoutOf<T>>(group, team, type_of<T>, dst, src, count,
                                                                staging);
}

}  // namespace heddle
