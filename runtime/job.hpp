// A job that has been bootstrapped: its settings and its control plane. Needs no GPU.
#pragma once

#include <set>

#include "bootstrap/control/control_plane.hpp"
#include "bootstrap/control/host_collective.hpp"
#include "runtime/diagnosis/watcher.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/teams/member_finder.hpp"

namespace heddle::runtime {

namespace trace {
class Trace;
}

/// The handles of NVSHMEM's predefined teams.
enum PredefinedTeam : int {
  kWorldTeam,
  kSharedTeam,
  kNodeTeam,
  kSameLocalRankTeam,
  kFirstTeams,  ///< how many of them are made before any route is known
  kMulticastTeam = 6,
  kEndpointTeam,
  kMulticastEndpointTeam,
};
static_assert(kMulticastEndpointTeam < abi::kFirstUserTeam);

class Job {
 public:
  /// Joins the job; collective. The options' sockets and time limits come from the settings.
  Job(Settings settings, const bootstrap::Options& options, diagnosis::HostActivity& host_activity);
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Collective: throws SharedError if a setting differs between PEs that must be equal.
  /// PE 0 also warns of what it ignores in `configuration`.
  void check_settings(const Configuration& configuration);

  /// Collective, once the settings are checked. Does nothing unless HEDDLE_TRACE is set. `call` is open.
  void start_trace(const char* call);
  /// Null unless the job is traced.
  [[nodiscard]] trace::Trace* trace() { return trace_.get(); }

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] bootstrap::ControlPlane& control() { return control_; }
  [[nodiscard]] diagnosis::HostActivity& host_activity() { return host_activity_; }
  [[nodiscard]] diagnosis::Watcher& watcher() { return watcher_; }
  [[nodiscard]] MemberFinder& member_finder() { return member_finder_; }
  [[nodiscard]] int my_pe() const { return control_.rank(); }
  [[nodiscard]] int n_pes() const { return control_.size(); }
  [[nodiscard]] HostCollective world(std::string call) {
    return {control_, control_.world(), std::move(call)};
  }

  /// The members of a predefined team that the launcher alone decides; null for any other handle.
  [[nodiscard]] const std::vector<int>* launch_team(int handle) const;

  /// Has the PE that caused a fallback say `consequence` and why: as a warning the first time, and as
  /// information after that or if the machine was never `expected_to_work`.
  void note_fallback(const std::string& consequence, const SharedError& cause, bool expected_to_work);

 private:
  Settings settings_;
  diagnosis::HostActivity& host_activity_;
  bootstrap::ControlPlane control_;
  diagnosis::Watcher watcher_;
  MemberFinder member_finder_;
  std::unique_ptr<trace::Trace> trace_;
  std::vector<int> world_;
  std::vector<int> node_;
  std::vector<int> same_local_rank_;
  std::set<std::string> causes_told_;
};

bootstrap::SocketOptions socket_options(const Settings& settings);

}  // namespace heddle::runtime
