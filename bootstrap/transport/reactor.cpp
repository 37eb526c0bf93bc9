#include "bootstrap/transport/reactor.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "base/error.hpp"
#include "base/log.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

constexpr auto kHandshakeLimit = 30s;
constexpr auto kRetryPeriod = 2ms;
constexpr size_t kMaxStrangers = kMaxPes + 64;
constexpr LinkId kWakeId = 0;

bool watch(int epoll, int operation, int fd, uint32_t events, LinkId id) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  return ::epoll_ctl(epoll, operation, fd, &event) == 0;
}

}  // namespace

/// The reactors of this process, which hold still while it forks.
class Reactor::Forks {
 public:
  static Forks& get() {
    static auto* const instance = new Forks;  // never destroyed: a reactor may serve during exit
    return *instance;
  }
  void add(Reactor* reactor) {
    const std::lock_guard lock(mutex_);
    reactors_.insert(reactor);
  }
  void remove(Reactor* reactor) {
    const std::lock_guard lock(mutex_);
    reactors_.erase(reactor);
  }

 private:
  Forks() {
    ::pthread_atfork([] { get().hold(); }, [] { get().release(); },
                     [] {
                       get().hang_up();
                       get().release();
                     });
  }
  void hold() {
    mutex_.lock();
    for (Reactor* reactor : reactors_) reactor->mutex_.lock();
  }
  void release() {
    for (Reactor* reactor : reactors_) reactor->mutex_.unlock();
    mutex_.unlock();
  }
  /// Replaces each socket rather than close it, since its owner still holds the number.
  void hang_up() const {
    for (const Reactor* reactor : reactors_) {
      const auto replace = [&](int socket) { ::dup3(reactor->wake_.get(), socket, O_CLOEXEC); };
      for (const auto& [id, listener] : reactor->listeners_) replace(listener.get());
      for (const auto& [id, entry] : reactor->links_) {
        if (entry.link.socket() >= 0) replace(entry.link.socket());
      }
    }
  }

  std::mutex mutex_;
  std::set<Reactor*> reactors_;
};

Reactor::Reactor(SecretFor secret_for)
    : secret_for_(std::move(secret_for)),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!epoll_ || !wake_ || !watch(epoll_.get(), EPOLL_CTL_ADD, wake_.get(), EPOLLIN, kWakeId)) {
    throw_errno("setting up the control channel");
  }
  Forks::get().add(this);
}

Reactor::~Reactor() { Forks::get().remove(this); }

void Reactor::listen(Descriptor listener) {
  const std::lock_guard lock(mutex_);
  if (!watch(epoll_.get(), EPOLL_CTL_ADD, listener.get(), EPOLLIN, next_id_)) throw_errno("epoll_ctl");
  listeners_.emplace(next_id_++, std::move(listener));
}

LinkId Reactor::dial(const Address& address, uint64_t identity, const Secret& secret) {
  const std::lock_guard lock(mutex_);
  const LinkId id = next_id_++;
  push(id, links_.emplace(id, Entry{Link(identity, secret), address}).first->second);
  return id;
}

void Reactor::send(LinkId link, Frame frame) {
  const std::lock_guard lock(mutex_);
  const auto found = links_.find(link);
  if (found == links_.end()) return;
  found->second.link.queue(std::move(frame));
  push(link, found->second);
}

/// Connects and writes as far as possible, and arranges to be called again for the rest.
void Reactor::push(LinkId id, Entry& entry) {
  Link& link = entry.link;
  if (link.socket() < 0 && link.failure().empty()) {
    if (Descriptor socket = start_connection(entry.address)) {
      link.attach(std::move(socket));
    } else if (errno != EAGAIN) {  // a Unix socket's way of saying that the backlog is full
      link.fail(std::generic_category().message(errno));
    }
  }
  if (link.socket() >= 0 && link.failure().empty()) {
    link.write();
    const uint32_t wanted = link.wants_room() ? EPOLLIN | EPOLLOUT : EPOLLIN;
    if (wanted != entry.watched &&
        !watch(epoll_.get(), entry.watched == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, link.socket(), wanted, id)) {
      link.fail(std::generic_category().message(errno));
    }
    entry.watched = wanted;
  }
  const bool congested = link.proved() && !link.flushed() && !link.wants_room();
  if (link.socket() >= 0 && link.failure().empty() && !congested) {
    stalled_.erase(id);
  } else if (stalled_.insert(id).second) {
    wake();
  }
}

void Reactor::accept_from(int listener) {
  for (int accepted = 0; accepted < 64; ++accepted) {
    Descriptor socket = accept_connection(listener);
    if (!socket && (errno == EMFILE || errno == ENFILE)) {
      // A PE proves itself within moments, so an older stranger may give way.
      if (!strangers_.empty() && Clock::now() - links_.at(*strangers_.begin()).started > 1s) {
        drop(*strangers_.begin());
        continue;
      }
      if (!std::exchange(warned_, true))
        log::warning("too many open files to accept a peer. Raise ulimit -n.");
      std::this_thread::sleep_for(kRetryPeriod);
    }
    if (!socket) return;
    if (strangers_.size() == kMaxStrangers) drop(*strangers_.begin());
    const LinkId id = next_id_++;
    strangers_.insert(id);
    push(id, links_.emplace(id, Entry{Link(std::move(socket), secret_for_), {}}).first->second);
  }
}

void Reactor::drop(LinkId id) {
  // Closing is not enough while a child that is being started holds the socket too.
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, links_.at(id).link.socket(), nullptr);
  links_.erase(id);
  strangers_.erase(id);
  stalled_.erase(id);
}

void Reactor::serve(LinkId id, bool readable, std::vector<LinkEvent>& events) {
  const auto found = links_.find(id);
  if (found == links_.end()) return;
  Link& link = found->second.link;
  std::vector<Frame> frames;
  if (readable) link.read(frames);
  if (link.proved() && strangers_.erase(id) != 0)
    events.push_back({LinkEvent::accepted, id, link.identity(), {}});
  for (Frame& frame : frames) events.push_back({LinkEvent::frame, id, link.identity(), std::move(frame)});
  if (link.failure().empty()) push(id, found->second);
  if (link.failure().empty()) return;
  if (link.proved() || link.dialed())
    events.push_back({LinkEvent::closed, id, link.identity(), {0, link.failure()}});
  drop(id);
}

std::vector<LinkEvent> Reactor::poll(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  if (!stalled_.empty()) limit = std::min(limit, kRetryPeriod);
  lock.unlock();
  std::array<epoll_event, 64> ready;
  const int count = ::epoll_wait(epoll_.get(), ready.data(), ready.size(), static_cast<int>(limit.count()));
  lock.lock();

  std::vector<LinkEvent> events;
  for (int i = 0; i < count; ++i) {
    const LinkId id = ready[i].data.u64;
    if (id == kWakeId) {
      eventfd_t ignored = 0;
      ::eventfd_read(wake_.get(), &ignored);
    } else if (const auto listener = listeners_.find(id); listener != listeners_.end()) {
      accept_from(listener->second.get());
    } else {
      serve(id, ready[i].events != EPOLLOUT, events);
    }
  }
  for (const LinkId id : std::set(stalled_)) serve(id, false, events);
  while (!strangers_.empty() && Clock::now() - links_.at(*strangers_.begin()).started > kHandshakeLimit) {
    drop(*strangers_.begin());
  }
  return events;
}

void Reactor::wake() { ::eventfd_write(wake_.get(), 1); }

bool Reactor::flushed() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : links_) {
    if (!entry.link.flushed()) return false;
  }
  return true;
}

}  // namespace heddle::bootstrap
