#include "bootstrap/control/membership.hpp"

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <system_error>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/process.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

/// Programs whose PEs all return from main without finalize get this long to do so.
constexpr auto kLeavingGrace = 2s;
/// PE 0 hears of every loss and knows more about it, so the others let it speak first.
constexpr auto kBystanderGrace = 4s;
/// All PEs have just passed the launcher's exchange, so a first contact that takes longer has failed.
constexpr std::chrono::milliseconds kFirstContactLimit = 30s;
constexpr auto kExitLimit = 15s;

thread_local const Membership* monitored = nullptr;

}  // namespace

Membership::Membership(std::unique_ptr<Launcher> chosen, const Options& options)
    : launcher(std::move(chosen)),
      mesh(exchange_peer_table(*launcher, options)),
      agreements(mesh, [this](const std::string& message) { ending_.request(1, message); }),
      world(mesh.size()),
      ending_(mesh) {
  std::iota(world.begin(), world.end(), 0);
  phase_ = Phase::opening;
  thread_ = start_service_thread("heddle-monitor", [this] { monitor(); });
}

Membership::~Membership() {
  stopping_ = true;
  mesh.wake();
  thread_.join();
}

void Membership::open(std::chrono::milliseconds timeout) {
  timeout_ = timeout;
  if (phase_ == Phase::closed) phase_ = Phase::open;
  agreements.allgather(world, "nvshmem_init()", "");
  phase_ = Phase::open;
}

void Membership::close(std::string_view call) {
  phase_ = Phase::closing;
  agreements.allgather(world, call, "");
  phase_ = Phase::closed;
  change_callbacks([](Callbacks& callbacks) { callbacks = {}; });
  flush();
}

void Membership::leave() {
  if (phase_.exchange(Phase::closed) == Phase::closed) return;
  for (int pe = 0; pe < (mesh.rank() == 0 ? mesh.size() : 1); ++pe) {
    if (pe != mesh.rank()) mesh.send(pe, {kLeaving, excuse.load()});
  }
  flush();
}

/// The process may exit next. If the job is being ended, it must do so with that status.
void Membership::flush() {
  const auto deadline = Clock::now() + 2s;
  while ((!mesh.flushed() && Clock::now() < deadline) || ending_.begun()) std::this_thread::sleep_for(1ms);
}

void Membership::end(int status, std::string_view message) {
  ending_.request(status, message);
  if (monitored == this) {
    if (exiting_) ::_exit(status);
    monitor();
  }
  while (true) ::pause();
}

void Membership::change_callbacks(const std::function<void(Callbacks&)>& change) {
  const std::lock_guard lock(callbacks_mutex_);
  change(callbacks_);
}

/// A callback that ends the job enters this again, and never leaves it.
void Membership::monitor() {
  monitored = this;
  auto next_tick = Clock::now() + ControlPlane::kTickPeriod;
  while (!stopping_ || ending_.begun()) {
    try {
      if (const std::optional<int> status = ending_.advance(); status && has_said_last_words())
        exit_process(*status);
      if (deliveries_.empty()) {
        mesh.poll(std::max(0ms, std::chrono::ceil<std::chrono::milliseconds>(next_tick - Clock::now())),
                  deliveries_);
      }
      while (!deliveries_.empty()) {
        Delivery delivery = std::move(deliveries_.front());
        deliveries_.pop_front();
        dispatch(std::move(delivery));
      }
      if (Clock::now() < next_tick) continue;
      next_tick = Clock::now() + ControlPlane::kTickPeriod;
      if (phase_ == Phase::closed || ending_.begun()) continue;
      if (launcher->gone()) ending_.request(1, "the launcher has died, so the job ends too.");
      check_losses();
      check_deadline();
      agreements.remind();
      const std::lock_guard lock(callbacks_mutex_);
      if (const auto tick = callbacks_.tick; tick && !ending_.begun()) tick();
    } catch (const std::exception& error) {
      ending_.request(1, std::string("the monitor thread failed: ") + error.what());
    }
  }
}

void Membership::dispatch(Delivery delivery) {
  const uint16_t tag = delivery.frame.tag;
  if (tag <= kDescriptor) return agreements.receive(std::move(delivery));
  if (tag == kLeaving || tag == kLinkLost) note_loss(delivery);
  if (tag == kEndRequest || tag == kEnd || tag == kLinkLost) ending_.receive(delivery);
  if (tag <= kLinkLost || (ending_.begun() && tag < kTraceTags)) return;
  const std::lock_guard lock(callbacks_mutex_);
  const auto found = callbacks_.handlers.find(tag);
  // A copy, since a handler may replace itself.
  if (found != callbacks_.handlers.end() && found->second)
    std::function(found->second)(delivery.from, delivery.frame.payload);
}

void Membership::note_loss(const Delivery& delivery) {
  const bool first_hand = mesh.rank() == 0 || delivery.from == 0;
  const std::string& excuse = delivery.frame.payload;
  Loss loss{"left without calling nvshmem_finalize. " +
                (excuse.empty() ? "Call it on every PE before exit." : excuse),
            Clock::now() + kLeavingGrace};
  if (delivery.frame.tag == kLinkLost) {
    const Address& address = mesh.peer(delivery.from).address;
    // A connection that the other host has ended shows that the network works.
    const std::string& cause = delivery.frame.payload;
    const bool hung_up = cause == kHungUp || cause == std::generic_category().message(ECONNRESET);
    loss.how = address.family == Address::local || hung_up
                   ? "has died or exited. Look for the cause in its output, or in dmesg if memory ran out."
                   : "has died or cannot be reached at " + address.text() + " (" + cause +
                         "). Check its output and the network; HEDDLE_SOCKET_INTERFACE chooses the "
                         "interface, and HEDDLE_LONGEST_OUTAGE how long to wait for it.";
    loss.fatal_at = Clock::now() + (first_hand ? 0s : kBystanderGrace);
  }
  losses_.try_emplace(delivery.from, std::move(loss));
}

void Membership::check_losses() {
  if (losses_.empty()) return;
  const std::optional<Waiting> waiting = agreements.waiting();
  // Read after `waiting`: once this PE is in the last barrier, others may pass it and exit.
  const Phase phase = phase_;
  for (const auto& [pe, loss] : losses_) {
    const bool awaited = waiting && std::ranges::count(waiting->awaited, pe) != 0;
    if (Clock::now() < loss.fatal_at || phase == Phase::closed || (phase == Phase::closing && !awaited))
      continue;
    const Peer& peer = mesh.peer(pe);
    return ending_.request(1, (waiting ? waiting->call + ": " : "") + "PE " + std::to_string(pe) +
                                  " (process " + std::to_string(peer.process) + " on " + peer.host_name +
                                  ") " + loss.how);
  }
}

void Membership::check_deadline() {
  const bool first_contact = phase_ == Phase::opening;
  const std::chrono::milliseconds limit = first_contact ? kFirstContactLimit : timeout_.load();
  const std::optional<Waiting> waiting = limit > 0ms ? agreements.waiting() : std::nullopt;
  // The first member knows who is missing, so it speaks first.
  if (!waiting || waiting->waited < limit + (waiting->members[0] == mesh.rank() ? 0s : 1s)) return;
  ending_.request(1, waiting->call + ": " + log::name_pes(waiting->awaited) + " did not arrive within " +
                         log::name_seconds(limit) +
                         (first_contact ? ". Check that the hosts reach each other over TCP."
                                        : ". Make the call on every member, or raise HEDDLE_TIMEOUT."));
}

bool Membership::has_said_last_words() {
  const std::lock_guard lock(callbacks_mutex_);
  if (!last_words_until_) last_words_until_ = Clock::now() + ControlPlane::kLastWordsLimit;
  if (!callbacks_.last_words || Clock::now() >= *last_words_until_) return true;
  return callbacks_.last_words() && mesh.flushed();
}

/// Skips the handlers of `atexit`: the program's threads are still running.
void Membership::exit_process(int status) {
  exiting_ = true;
  start_service_thread("heddle-exit", [status] {
    std::this_thread::sleep_for(kExitLimit);
    ::_exit(status);
  }).detach();
  std::fflush(stdout);
  try {
    const std::lock_guard lock(callbacks_mutex_);
    if (callbacks_.end) callbacks_.end(status);
  } catch (const std::exception& error) {
    log::error(error.what());
  }
  std::fflush(nullptr);
  launcher->before_exit(status);
  ::_exit(status);
}

}  // namespace heddle::bootstrap
