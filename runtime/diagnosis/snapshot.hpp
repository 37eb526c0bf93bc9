// Where one PE stands, as it tells the PE that gathers the job's state.
#pragma once

#include <chrono>
#include <heddle/abi/reports.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bootstrap/control/control_plane.hpp"
#include "runtime/diagnosis/host_activity.hpp"
#include "runtime/diagnosis/wait_tracker.hpp"

namespace heddle::runtime::diagnosis {

struct KernelWait {
  WaitReport report;
  std::vector<int> members;  ///< of `report.team`, if that is a team

  /// Whether it waits for other PEs in a collective.
  [[nodiscard]] bool collective() const { return report.awaited == abi::Awaited::member && !members.empty(); }
  /// Teams without a common member may have the same handle.
  [[nodiscard]] bool same_team(const KernelWait& other) const {
    return collective() && other.collective() && report.team == other.report.team &&
           members[0] == other.members[0];
  }
  [[nodiscard]] bool same_round(const KernelWait& other) const {
    return same_team(other) && report.channel == other.report.channel &&
           report.call.epoch == other.report.call.epoch;
  }
};

/// The last collective that a PE entered on the first channel of a team.
struct LastCall {
  int team;
  abi::Call call;
};

struct Snapshot {
  uint64_t heap = 0;  ///< its address, which turns the PE's pointers into offsets
  std::vector<KernelWait> kernel_waits;
  std::optional<bootstrap::Waiting> host_wait;
  std::string host_call;  ///< the last one entered
  int open_host_calls = 0;
  int host_awaits = HostActivity::kNoTeam;  ///< see HostActivity::awaited_team
  bool host_has_backlog = false;
  bool last_calls_known = false;
  bool gpu_drained = false;  ///< `last_calls` were read during `host_wait`, after all GPU work had ended
  std::vector<LastCall> last_calls;

  [[nodiscard]] std::chrono::milliseconds longest_wait() const;
};

/// By PE; empty where a PE did not answer.
using JobSnapshot = std::vector<std::optional<Snapshot>>;

std::string encode(const Snapshot& snapshot);
/// Throws Error if `bytes` are cut short.
Snapshot decode_snapshot(std::string_view bytes);

}  // namespace heddle::runtime::diagnosis
