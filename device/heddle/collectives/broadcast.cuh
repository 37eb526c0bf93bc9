// Broadcast. <heddle/collectives.cuh> states what all collectives promise and cost.
#pragma once

#include <heddle/collectives/operands.cuh>

namespace heddle {

/// Copies `count` elements from `src` on team rank `root` to `dst` on every member, the root too. Only the
/// root reads `src`, which may be `dst`. With T = void, counts bytes. The root waits for every member, so it
/// cannot run ahead. A large message is fastest with a symmetric `dst`.
template <class Group, class T, class Options = FileStaging, class Defaults = FilePolicy>
HEDDLE_DEVICE void broadcast(Group group, Team team, T* dst, const T* src, size_t count, int root,
                             Options options = {}) {
  detail::run_collective(group, team, detail::collective_of<abi::Kind::broadcast>(dst, src, count, root),
                         detail::policy_of<Defaults>(options));
}

template <class Group, class RouteSet, class Sink, class Source, class Algorithm = FileAlgorithm>
HEDDLE_DEVICE void broadcast(Channel<Group, RouteSet>& channel, Sink sink, Source source, size_t count,
                             int root, Algorithm /*algorithm*/ = {}) {
  detail::run_collective<Algorithm>(channel,
                                    detail::collective_of<abi::Kind::broadcast>(sink, source, count, root));
}

}  // namespace heddle
