#include "runtime/unwinding.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/process.hpp"
#include "runtime/job.hpp"
#include "runtime/lifecycle.hpp"

namespace heddle::runtime::unwinding {
namespace {

struct Backlog {
  std::mutex mutex;
  std::vector<std::function<void()>> destructors;
  uint64_t cleared = 0;  ///< how often, so that a timer leaves a later exception its own head start
};

/// Never destroyed, since the timer may outlive main.
Backlog& backlog() {
  static Backlog& instance = *new Backlog;
  return instance;
}

/// So this PE has left the job, and no kernel of its own will follow.
std::atomic<bool> holds_session{false};
thread_local bool is_catching_up = false;

void excuse(const char* sentence) {
  if (Job* job = job_if_joined()) job->control().excuse_leaving(sentence);
}

/// Under the backlog's mutex.
void clear(Backlog& all) {
  is_catching_up = true;
  std::optional<diagnosis::AwaitingTeam> awaiting;
  if (holds_session) awaiting.emplace(host_activity(), diagnosis::HostActivity::kEveryTeam);
  for (const auto& destructor : std::exchange(all.destructors, {})) destructor();
  excuse("");
  ++all.cleared;
  host_activity().has_backlog = is_catching_up = holds_session = false;
}

}  // namespace

void put_off(std::function<void()> destructor, bool of_last_session) {
  Backlog& all = backlog();
  const std::lock_guard lock(all.mutex);
  all.destructors.push_back(std::move(destructor));
  if (of_last_session) holds_session = true;
  if (host_activity().has_backlog.exchange(true)) return;
  excuse("An exception had unwound past its heddle::host objects. Look for the cause in its output.");
  start_service_thread("heddle-unwind", [&all, cleared = all.cleared] {
    std::this_thread::sleep_for(kHeadStart);
    const std::lock_guard late(all.mutex);
    if (all.cleared == cleared) clear(all);
  }).detach();
}

void finish_leaving() {
  if (holds_session) catch_up();
}

void catch_up() {
  if (!host_activity().has_backlog.load(std::memory_order_acquire) || is_catching_up) return;
  const std::lock_guard lock(backlog().mutex);
  clear(backlog());
}

}  // namespace heddle::runtime::unwinding
