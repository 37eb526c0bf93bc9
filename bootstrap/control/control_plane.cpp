#include "bootstrap/control/control_plane.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "bootstrap/control/membership.hpp"
#include "base/log.hpp"
#include "bootstrap/control/watchdog.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

/// Never destroyed, so that it serves whatever runs during exit.
struct Registry {
  std::mutex mutex;
  std::set<Job*> open;
  /// The world of PMIx or PMI cannot change, and every exchange through them costs memory for good.
  /// So their job outlives `close` and serves the next init.
  std::shared_ptr<Job> kept;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void leave_open_jobs() {
  const std::lock_guard lock(registry().mutex);
  for (Job* job : registry().open) {
    if (job->owner == ::getpid()) job->leave();
  }
}

/// Gives the job open.
std::shared_ptr<Job> join(const Options& options) {
  const LauncherKind kind = resolve(options.launcher);
  const bool keep = kind == LauncherKind::pmix || kind == LauncherKind::pmi;
  std::shared_ptr<Job>& kept = registry().kept;
  std::optional<Watchdog> watchdog;
  if (keep && kept) {
    log::set_pe(kept->mesh.rank());
    watchdog.emplace(options.stall_report, 0ms);  // at the timeout, the job itself names who is missing
    kept->open(options.timeout);
    return kept;
  }
  if (keep || kind == LauncherKind::mpi) watchdog.emplace(options.stall_report, options.timeout);
  auto job = std::make_shared<Job>(open_launcher(options), options);
  watchdog.reset();
  if (keep) kept = job;
  // Registered after the launcher's own handler, so it runs first: that one may wait for the other PEs.
  [[maybe_unused]] static const int registered = std::atexit(leave_open_jobs);
  job->open(options.timeout);
  return job;
}

}  // namespace

Channel::Channel(const Options& options) : job_(join(options)) {
  const std::lock_guard lock(registry().mutex);
  registry().open.insert(job_.get());
}

Channel::~Channel() {
  if (job_->owner != ::getpid()) {
    // A forked child has no monitor thread to stop, and the sockets are its parent's business.
    [[maybe_unused]] static const auto* const abandoned = new std::shared_ptr(job_);
    return;
  }
  if (closed_) return;
  job_->change_callbacks([](Callbacks& callbacks) { callbacks = {}; });
  job_->leave();
  const std::lock_guard lock(registry().mutex);
  registry().open.erase(job_.get());
  if (registry().kept == job_) registry().kept.reset();
}

void Channel::close(std::string_view call) {
  if (closed_) return;
  job_->close(call);
  closed_ = true;
  const std::lock_guard lock(registry().mutex);
  registry().open.erase(job_.get());
}

int Channel::rank() const { return job_->mesh.rank(); }
int Channel::size() const { return job_->mesh.size(); }
Members Channel::world() const { return job_->world; }
std::string_view Channel::launcher() const { return job_->launcher->name; }
const std::string& Channel::host_name(int pe) const { return job_->mesh.peer(pe).host_name; }
int Channel::host(int pe) const { return job_->mesh.peer(pe).host; }
int Channel::descriptor_group(int pe) const { return job_->mesh.peer(pe).descriptor_group; }

std::vector<std::string> Channel::allgather_bytes(Members members, std::string_view call,
                                                  std::string_view mine) {
  return job_->agreements.allgather(members, call, mine);
}

void Channel::allgather_into(Members members, std::string_view call, const void* mine, size_t bytes,
                             void* all) {
  char* next = static_cast<char*>(all);
  for (const std::string& part : allgather_bytes(members, call, {static_cast<const char*>(mine), bytes})) {
    if (part.size() != bytes) {
      end_job(1, std::string(call) +
                     ": the PEs are at different steps of this call. Give all PEs the same "
                     "settings and the same build of Heddle.");
    }
    next += part.copy(next, bytes);
  }
}

void Channel::barrier(Members members, std::string_view call) { allgather_bytes(members, call, ""); }

std::optional<Objection> Channel::agree(Members members, std::string_view call, std::string_view objection) {
  std::vector<std::string> words = allgather_bytes(members, call, objection);
  for (size_t index = 0; index < words.size(); ++index) {
    if (!words[index].empty()) return Objection{members[index], std::move(words[index])};
  }
  return std::nullopt;
}

std::vector<Descriptor> Channel::share_descriptor(Members members, std::string_view call, int fd) {
  return job_->agreements.share_descriptor(members, call, fd);
}

void Channel::send(int pe, uint16_t tag, std::string_view payload) {
  if (pe < 0 || pe >= size() || tag < kDiagnosisTags || payload.size() > kMaxFrameBytes) {
    throw Error(Status::internal, "a control message has a bad PE, tag or size.");
  }
  job_->mesh.send(pe, {tag, std::string(payload)});
}

void Channel::on_message(uint16_t tag, std::function<void(int, std::string_view)> handler) {
  job_->change_callbacks([&](Callbacks& callbacks) { callbacks.handlers[tag] = std::move(handler); });
}

void Channel::on_tick(std::function<void()> tick) {
  job_->change_callbacks([&](Callbacks& callbacks) { callbacks.tick = std::move(tick); });
}

void Channel::on_end(std::function<void()> hook) {
  job_->change_callbacks([&](Callbacks& callbacks) { callbacks.end = std::move(hook); });
}

std::optional<Waiting> Channel::waiting() const { return job_->agreements.waiting(); }
std::string Channel::last_call() const { return job_->agreements.last_call(); }
void Channel::end_job(int status, std::string_view message) { job_->end(status, message); }

}  // namespace heddle::bootstrap
