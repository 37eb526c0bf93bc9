// Sync and barrier: one round of flags.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 5 "heddle/collectives/barrier.cuh" 3
#endif

#include <heddle/collectives/call.cuh>

namespace heddle {
namespace detail {

template <class Group, class Stage>
HEDDLE_DEVICE void flag_round(Group group, Team team, abi::Kind kind, Stage staging) {
  // This call is inline. In a loop the compiler would hold the addresses of every route in registers.
  team = Team(static_cast<int>(instr::opaque(static_cast<uint32_t>(team.handle()))), team.channel());
  run_collective<Half::both>(group, team, Request{kind}, staging, NoShots{}, [&](auto& run) {
    run.commit(1);
    run.x.next_round();
    const bool release = kind == abi::Kind::barrier;
    const bool over_network = run.call.route == abi::Route::network;
    if (HEDDLE_UNLIKELY(release ? state().network != nullptr : over_network)) {
      // Also a team that needs no network must complete the puts that went over it.
      if (release && run.group.rank() == 0) network::quiet();
      if (release) run.group.sync();
      if (over_network && run.group.rank() == 0) network::send_flags(run.x, release);
      run.x.shape = run.x.team.shape();  // rather than hold it
    }
    if (!over_network)
      run.template with_route<true, PeerRoute>([&](auto route) { route.signal(run.group, run.x, release); });
    // The network's flags are awaited like peers' flags, and one copy of that saves registers.
    run.template with_route<true, PeerRoute>([&](auto route) { route.wait(run.group, run.x); });
    run.group.sync();  // hands what the waiting threads acquired to the others
  });
}

}  // namespace detail

/// Returns once every member has called. Acquires, but releases nothing and completes no communication.
template <class Group, class Stage = FileStaging>
HEDDLE_DEVICE void sync(Group group, Team team, Stage staging = {}) {
  detail::flag_round(group, team, abi::Kind::sync, staging);
}

/// Returns once every member has called, and all that any thread of their groups wrote before is visible.
template <class Group, class Stage = FileStaging>
HEDDLE_DEVICE void barrier(Group group, Team team, Stage staging = {}) {
  detail::flag_round(group, team, abi::Kind::barrier, staging);
}

}  // namespace heddle
