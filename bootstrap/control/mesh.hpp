// Frames by PE number. Every PE keeps a link to PE 0; the other links are made on first use.
#pragma once

#include "bootstrap/control/peer_table.hpp"
#include "bootstrap/transport/reactor.hpp"

namespace heddle::bootstrap {

/// The control plane's own frames. Those of other parts start at 0x100.
enum Tag : uint16_t {
  kContribution,
  kReminder,
  kResult,
  kRelayedResult,
  kDescriptor,
  kLeaving,
  kEndRequest,
  kEnd,
  kLinkLost,  ///< never sent: stands for the end of a link, and its payload says why
};

struct Delivery {
  int from;
  Frame frame;
};

class Mesh {
 public:
  explicit Mesh(PeerTable peer_table);

  [[nodiscard]] int rank() const { return peer_table_.rank; }
  [[nodiscard]] int size() const { return static_cast<int>(peer_table_.peers.size()); }
  [[nodiscard]] const Peer& peer(int pe) const { return peer_table_.peers.at(pe); }

  /// For any thread.
  void send(int pe, Frame frame);
  void wake() { reactor_.wake(); }
  [[nodiscard]] bool flushed() const { return reactor_.flushed(); }
  /// For one thread.
  void poll(std::chrono::milliseconds limit, std::deque<Delivery>& deliveries);

 private:
  PeerTable peer_table_;
  Reactor reactor_;
  std::mutex mutex_;
  /// The link to send on. Two PEs that dial each other at once keep one each, which keeps the order.
  std::vector<LinkId> links_;
  std::vector<Frame> to_self_;
};

}  // namespace heddle::bootstrap
