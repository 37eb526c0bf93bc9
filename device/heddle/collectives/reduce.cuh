// The reductions. <heddle/collectives.cuh> states what all collectives promise and cost.
//
// `op` is a built-in operator or any associative functor. Elements are combined in team order; only the
// switch takes another. A built-in operator combines narrower floats in fp32, and rounds once. A large
// message is fastest with symmetric buffers.
#pragma once

#include <heddle/collectives/operands.cuh>

namespace heddle {

/// dst[i] on every member = the members' src[i], combined. All get the same bits. The buffers are equal or
/// apart.
template <class Group, class T, class Op = Sum, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void reduce(Group group, Team team, T* dst, const T* src, size_t count, Op op = {},
                          Options options = {}) {
  detail::run_collective(group, team, detail::collective_of<abi::Kind::reduce>(dst, src, count, 0, op),
                         detail::policy_of<Defaults>(options));
}

template <class Group, class RouteSet, class Sink, class Source, class Op = Sum,
          class Algorithm = FileAlgorithm>
HEDDLE_DEVICE void reduce(Channel<Group, RouteSet>& channel, Sink sink, Source source, size_t count,
                          Op op = {}, Algorithm /*algorithm*/ = {}) {
  detail::run_collective<Algorithm>(channel,
                                    detail::collective_of<abi::Kind::reduce>(sink, source, count, 0, op));
}

/// The same for team rank `root` alone. The other members' `dst` is not touched, and may be null.
template <class Group, class T, class Op = Sum, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void reduce_to_root(Group group, Team team, T* dst, const T* src, size_t count, int root,
                                  Op op = {}, Options options = {}) {
  detail::run_collective(group, team,
                         detail::collective_of<abi::Kind::reduce_to_root>(dst, src, count, root, op),
                         detail::policy_of<Defaults>(options));
}

template <class Group, class RouteSet, class Sink, class Source, class Op = Sum,
          class Algorithm = FileAlgorithm>
HEDDLE_DEVICE void reduce_to_root(Channel<Group, RouteSet>& channel, Sink sink, Source source, size_t count,
                                  int root, Op op = {}, Algorithm /*algorithm*/ = {}) {
  detail::run_collective<Algorithm>(
      channel, detail::collective_of<abi::Kind::reduce_to_root>(sink, source, count, root, op));
}

/// Member j's `dst` = block j, of `count` elements, of the members' `src`, combined. `dst` is apart from
/// `src`, or this member's own block of it.
template <class Group, class T, class Op = Sum, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void reducescatter(Group group, Team team, T* dst, const T* src, size_t count, Op op = {},
                                 Options options = {}) {
  detail::run_collective(group, team, detail::collective_of<abi::Kind::reducescatter>(dst, src, count, 0, op),
                         detail::policy_of<Defaults>(options));
}

template <class Group, class RouteSet, class Sink, class Source, class Op = Sum,
          class Algorithm = FileAlgorithm>
HEDDLE_DEVICE void reducescatter(Channel<Group, RouteSet>& channel, Sink sink, Source source, size_t count,
                                 Op op = {}, Algorithm /*algorithm*/ = {}) {
  detail::run_collective<Algorithm>(
      channel, detail::collective_of<abi::Kind::reducescatter>(sink, source, count, 0, op));
}

}  // namespace heddle
