// What this process's host threads are doing, as far as stall reports and the end of a job need to know.
#pragma once

#include <atomic>

namespace heddle::runtime::diagnosis {

/// One for the process, since a public call may begin before there is a job. Any thread may use it.
struct HostActivity {
  static constexpr int kNoTeam = -1;
  static constexpr int kEveryTeam = -2;

  /// `name` lives as long as the process.
  void enter_call(const char* name) noexcept {
    last_call.store(name, std::memory_order_relaxed);
    open_calls.fetch_add(1, std::memory_order_relaxed);
  }
  void leave_call() noexcept { open_calls.fetch_sub(1, std::memory_order_relaxed); }

  std::atomic<const char*> last_call{"nvshmem_init"};
  std::atomic<int> open_calls{0};
  /// The host is in a call that cannot return before this team's collectives on the GPU have.
  std::atomic<int> awaited_team{kNoTeam};
  /// Collective calls have been put off, and another thread may yet make them.
  std::atomic<bool> has_backlog{false};
  /// A thread of the program is about to end the job, and will launch nothing more.
  std::atomic<bool> program_stopped{false};
  /// The watcher has told kernels to stop because the job ends. CUDA errors from then on follow from that.
  std::atomic<bool> job_is_ending{false};
};

/// Sets `awaited_team` while it lives, unless an outer one has.
class AwaitingTeam {
 public:
  AwaitingTeam(HostActivity& host, int team) : host_(host) {
    int none = HostActivity::kNoTeam;
    is_outermost_ = host.awaited_team.compare_exchange_strong(none, team);
  }
  ~AwaitingTeam() {
    if (is_outermost_) host_.awaited_team = HostActivity::kNoTeam;
  }
  AwaitingTeam(const AwaitingTeam&) = delete;
  AwaitingTeam& operator=(const AwaitingTeam&) = delete;

 private:
  HostActivity& host_;
  bool is_outermost_;
};

}  // namespace heddle::runtime::diagnosis
