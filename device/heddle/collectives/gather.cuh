// Fcollect and alltoall: every member gets one block from each. <heddle/collectives.cuh> states what all
// collectives promise and cost. A large message is fastest with a symmetric `dst`.
#pragma once

#include <heddle/collectives/operands.cuh>

namespace heddle {

/// Concatenates every member's `count` elements, in team order, in every member's `dst`. `src` is apart from
/// `dst`, or this member's own block of it. With T = void, counts bytes.
template <class Group, class T, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void fcollect(Group group, Team team, T* dst, const T* src, size_t count,
                            Options options = {}) {
  detail::run_collective(group, team, detail::collective_of<abi::Kind::fcollect>(dst, src, count),
                         detail::policy_of<Defaults>(options));
}

template <class Group, class RouteSet, class Sink, class Source, class Algorithm = FileAlgorithm>
HEDDLE_DEVICE void fcollect(Channel<Group, RouteSet>& channel, Sink sink, Source source, size_t count,
                            Algorithm /*algorithm*/ = {}) {
  detail::run_collective<Algorithm>(channel, detail::collective_of<abi::Kind::fcollect>(sink, source, count));
}

/// Block j of member i's `src`, of `count` elements, becomes block i of member j's `dst`. The two lie apart.
template <class Group, class T, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void alltoall(Group group, Team team, T* dst, const T* src, size_t count,
                            Options options = {}) {
  detail::run_collective(group, team, detail::collective_of<abi::Kind::alltoall>(dst, src, count),
                         detail::policy_of<Defaults>(options));
}

template <class Group, class RouteSet, class Sink, class Source, class Algorithm = FileAlgorithm>
HEDDLE_DEVICE void alltoall(Channel<Group, RouteSet>& channel, Sink sink, Source source, size_t count,
                            Algorithm /*algorithm*/ = {}) {
  detail::run_collective<Algorithm>(channel, detail::collective_of<abi::Kind::alltoall>(sink, source, count));
}

}  // namespace heddle
