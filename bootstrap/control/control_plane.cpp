#include "bootstrap/control/control_plane.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/log.hpp"
#include "bootstrap/control/membership.hpp"
#include "bootstrap/control/watchdog.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

/// Never destroyed, so that it serves whatever runs during exit.
struct Registry {
  std::mutex mutex;
  std::set<Membership*> open;
  /// The world of PMIx or PMI cannot change, and every exchange through them costs memory for good.
  /// So their job outlives `close` and serves the next init.
  std::shared_ptr<Membership> kept;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void leave_open_jobs() {
  const std::lock_guard lock(registry().mutex);
  for (Membership* membership : registry().open) {
    if (membership->owner == ::getpid()) membership->leave();
  }
}

/// Gives the job open.
std::shared_ptr<Membership> join(const Options& options) {
  set_longest_outage(options.sockets.longest_outage);
  const LauncherKind kind = resolve(options.launcher);
  const bool keep = kind == LauncherKind::pmix || kind == LauncherKind::pmi;
  std::shared_ptr<Membership>& kept = registry().kept;
  std::optional<Watchdog> watchdog;
  if (keep && kept) {
    log::set_pe(kept->mesh.rank());
    watchdog.emplace(options.stall_report, 0ms);  // at the timeout, the job itself names who is missing
    kept->open(options.timeout);
    return kept;
  }
  if (keep || kind == LauncherKind::mpi) watchdog.emplace(options.stall_report, options.timeout);
  auto membership = std::make_shared<Membership>(open_launcher(options), options);
  watchdog.reset();
  if (keep) kept = membership;
  // Registered after the launcher's own handler, so it runs first: that one may wait for the other PEs.
  [[maybe_unused]] static const int registered = std::atexit(leave_open_jobs);
  membership->open(options.timeout);
  return membership;
}

}  // namespace

ControlPlane::ControlPlane(const Options& options) : membership_(join(options)) {
  const std::lock_guard lock(registry().mutex);
  registry().open.insert(membership_.get());
}

ControlPlane::~ControlPlane() {
  if (membership_->owner != ::getpid()) {
    // A forked child has no monitor thread to stop, and the sockets are its parent's business.
    [[maybe_unused]] static const auto* const abandoned = new std::shared_ptr(membership_);
    return;
  }
  if (closed_) return;
  membership_->change_callbacks([](Callbacks& callbacks) { callbacks = {}; });
  membership_->leave();
  const std::lock_guard lock(registry().mutex);
  registry().open.erase(membership_.get());
  if (registry().kept == membership_) registry().kept.reset();
}

void ControlPlane::close(std::string_view call) {
  if (closed_) return;
  membership_->close(call);
  closed_ = true;
  const std::lock_guard lock(registry().mutex);
  registry().open.erase(membership_.get());
}

void ControlPlane::excuse_leaving(const char* sentence) { membership_->excuse = sentence; }

int ControlPlane::rank() const { return membership_->mesh.rank(); }
int ControlPlane::size() const { return membership_->mesh.size(); }
Members ControlPlane::world() const { return membership_->world; }
std::string_view ControlPlane::launcher() const { return membership_->launcher->name; }
const std::string& ControlPlane::host_name(int pe) const { return membership_->mesh.peer(pe).host_name; }
int ControlPlane::host(int pe) const { return membership_->mesh.peer(pe).host; }
int ControlPlane::descriptor_group(int pe) const { return membership_->mesh.peer(pe).descriptor_group; }

std::vector<std::string> ControlPlane::allgather_bytes(Members members, std::string_view call,
                                                       std::string_view mine) {
  if (entered_) entered_(members);
  return membership_->agreements.allgather(members, call, mine);
}

void ControlPlane::allgather_into(Members members, std::string_view call, const void* mine, size_t bytes,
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

void ControlPlane::barrier(Members members, std::string_view call) { allgather_bytes(members, call, ""); }

std::vector<Descriptor> ControlPlane::share_descriptor(Members members, std::string_view call, int fd) {
  return membership_->agreements.share_descriptor(members, call, fd);
}

void ControlPlane::send(int pe, uint16_t tag, std::string_view payload) {
  if (pe < 0 || pe >= size() || tag < kDiagnosisTags || payload.size() > kMaxFrameBytes) {
    throw Error(Status::internal, "a control message has a bad PE, tag or size.");
  }
  membership_->mesh.send(pe, {tag, std::string(payload)});
}

void ControlPlane::on_message(uint16_t tag, std::function<void(int, std::string_view)> handler) {
  membership_->change_callbacks([&](Callbacks& callbacks) { callbacks.handlers[tag] = std::move(handler); });
}

void ControlPlane::on_tick(std::function<void()> tick) {
  membership_->change_callbacks([&](Callbacks& callbacks) { callbacks.tick = std::move(tick); });
}

void ControlPlane::on_last_words(std::function<bool()> are_said) {
  membership_->change_callbacks([&](Callbacks& callbacks) { callbacks.last_words = std::move(are_said); });
}

void ControlPlane::on_end(std::function<void(int status)> hook) {
  membership_->change_callbacks([&](Callbacks& callbacks) { callbacks.end = std::move(hook); });
}

std::optional<Waiting> ControlPlane::waiting() const { return membership_->agreements.waiting(); }
std::string ControlPlane::last_call() const { return membership_->agreements.last_call(); }
void ControlPlane::end_job(int status, std::string_view message) { membership_->end(status, message); }

}  // namespace heddle::bootstrap
