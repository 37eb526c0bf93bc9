// Many links and listeners under one epoll. Any thread may dial and send; one thread polls.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <set>

#include "bootstrap/transport/address.hpp"
#include "bootstrap/transport/link.hpp"

namespace heddle::bootstrap {

using Clock = std::chrono::steady_clock;
using LinkId = uint64_t;  ///< never zero, never reused

struct LinkEvent {
  enum Kind { accepted, frame, closed };
  Kind kind;
  LinkId link;
  uint64_t identity;
  Frame content;  ///< closed: the payload says why
};

/// Connections that prove no secret cause no event, and are dropped when they grow old or many.
/// A forked child keeps none of the sockets, which would hide this process's death from their other ends.
class Reactor {
 public:
  explicit Reactor(SecretFor secret_for = {});
  ~Reactor();

  void listen(Descriptor listener);
  /// A failure comes back as a `closed` event.
  LinkId dial(const Address& address, uint64_t identity, const Secret& secret);
  /// Does nothing on a link that is gone.
  void send(LinkId link, Frame frame);

  /// Waits until something happens, `wake` is called, or `limit` has passed.
  std::vector<LinkEvent> poll(std::chrono::milliseconds limit);
  void wake();
  /// Whether the kernel has taken all that was sent.
  [[nodiscard]] bool flushed() const;

 private:
  class Forks;
  struct Entry {
    Link link;
    Address address;  ///< of a dialed link
    Clock::time_point started = Clock::now();
    uint32_t watched = 0;
  };

  void accept_from(int listener);
  void push(LinkId id, Entry& entry);
  void serve(LinkId id, bool readable, std::vector<LinkEvent>& events);
  void drop(LinkId id);

  const SecretFor secret_for_;
  Descriptor epoll_;
  Descriptor wake_;
  mutable std::mutex mutex_;
  std::map<LinkId, Descriptor> listeners_;
  std::map<LinkId, Entry> links_;
  std::set<LinkId> strangers_;  ///< accepted and not yet proved, oldest first
  std::set<LinkId> stalled_;    ///< need another try, for which epoll gives no signal
  LinkId next_id_ = 1;
  bool warned_ = false;
};

}  // namespace heddle::bootstrap
