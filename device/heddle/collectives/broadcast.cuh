// Broadcast. The root hears from every member in every round, so it cannot run ahead of a slow one.
//   one shot  The root sends the message through the mailbox.
//   two shot  The root sends each member one slice; each passes its slice on to all.
//   direct    Meet. The root writes to all, if the switch fans out or the team is small. Otherwise it writes
//             each member one slice; meet; each writes its slice to the others. Meet.
//             On the peer route the members load their slices from the root, which saves the middle meeting.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 9 "heddle/collectives/broadcast.cuh" 3
#endif

#include <heddle/collectives/shots.cuh>

namespace heddle {
namespace detail {

/// Up to here a root that writes to all sends at most twice the message over its link.
inline constexpr int kLargestUnslicedTeam = 3;

template <class Route>
HEDDLE_DEVICE bool goes_in_slices(const Direct<Route>& job) {
  return job.x.size() > kLargestUnslicedTeam && !job.route.multicasts(job.x);
}

template <class Group, class Route>
HEDDLE_OUTLINE void broadcast_direct(Group group, Direct<Route>& job, bool is_root) {
  meet(group, job);  // what a member did with its destination before its call comes first
  const auto slice_of = [&](int member) {
    return share_of(member, job.x.size()).cut(job.share.cut({0, job.bytes}));
  };
  if (goes_in_slices(job)) {
    HEDDLE_NO_UNROLL
    for (int member = 0; is_root && member < job.x.size(); ++member) {
      const Range slice = slice_of(member);
      job.route.put(group, job.x, member, job.dst + slice.first, job.src + slice.first, slice.count);
    }
    complete_moves(group, job);
    job.src = job.dst;
  }
  if (is_root || goes_in_slices(job)) {
    const Range part = goes_in_slices(job) ? slice_of(job.x.rank()) : job.share.cut({0, job.bytes});
    job.route.put_all(group, job.x, job.dst + part.first, job.src + part.first, part.count,
                      job.dst == job.src);
  }
  complete_moves(group, job);
}

/// The root's link carries the message once: it takes no slice, unless it has only one other to share with.
template <class Group>
HEDDLE_OUTLINE void broadcast_relayed(Group group, Direct<PeerRoute>& job, int root) {
  if (job.x.rank() == root) {
    if (!in_heap(job.src, job.bytes)) {
      const Range part = job.share.cut({0, job.bytes});
      copy_bytes(group, job.dst + part.first, job.src + part.first, part.count);
      job.src = job.dst;
      group.sync();  // puts every thread's copy before the signalling threads' release
    }
    PeerRoute::announce(group, job.x, job.src);
  }
  meet(group, job);  // the source is written, and every destination free
  const int relays = job.x.size() - (job.x.size() > 2 ? 1 : 0);
  const int turn = job.x.after(job.x.size() - 1 - root);  // the root comes last
  if (turn < relays) {
    const Range slice = share_of(turn, relays).cut(job.share.cut({0, job.bytes}));
    PeerRoute::relay(group, job.x, root, job.dst, slice.first, slice.count);
  }
  complete_moves(group, job);  // also: no member still reads the source
}

template <Half kHalf, class Group, class Stage>
HEDDLE_DEVICE bool broadcast_bytes(Group group, Team team, const Request& request, Stage staging) {
  const auto shots = [](auto mailbox, auto& run, const Request& small) {
    const Parts destination = message_parts(run, small.dst, static_cast<uint32_t>(small.bytes()));
    const Ticket round = open_shot(
        mailbox, run, run.x.rank() == small.root ? destination.at(small.src) : Parts::same(nullptr, 0));
    mailbox.receive(run.group, run.x, destination, small.root);
    close_shots(mailbox, run.group, round, destination);
  };
  return run_collective<kHalf>(group, team, request, staging, shots, [&](auto& run) {
    run.run_direct(request, [&](auto& job) {
      if constexpr (meta::is_same_v<decltype(job.route), PeerRoute>) {
        run.commit(2);
        broadcast_relayed(run.group, job, request.root);
      } else {
        run.commit(goes_in_slices(job) ? 3 : 2);
        broadcast_direct(run.group, job, run.x.rank() == request.root);
      }
    });
  });
}

template <Half kHalf, class Element, class Group, class Stage>
HEDDLE_OUTLINE bool broadcast_half(Group group, Team team, abi::Type type, void* dst, const void* src,
                                   uint64_t count, int root, Stage staging) {
  return broadcast_bytes<kHalf>(
      group, team, Request::of<Element>(abi::Kind::broadcast, type, dst, src, count, root), staging);
}

template <class Element, class... Arguments>
HEDDLE_DEVICE void broadcast_call(Arguments... arguments) {
  if (!broadcast_half<Half::usual, Element>(arguments...)) broadcast_half<Half::rest, Element>(arguments...);
}

}  // namespace detail

/// Copies `count` elements from `src` on team rank `root` to `dst` on every member, the root too.
/// `dst` is symmetric. `src` is any local memory, or `dst`; only the root reads it. With T = void, counts
/// bytes.
template <class Group, class T, class Stage = FileStaging>
HEDDLE_DEVICE void broadcast(Group group, Team team, T* dst, const T* src, size_t count, int root,
                             Stage staging = {}) {
  detail::broadcast_call<detail::LayoutOf<T>>(group, team, type_of<T>, dst, src, count, root, staging);
}

}  // namespace heddle
