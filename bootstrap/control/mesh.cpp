#include "bootstrap/control/mesh.hpp"

namespace heddle::bootstrap {
namespace {

// A link's identity names both ends, so a proof made for one PE is of no use at another.
uint64_t identity_of(int dialer, int acceptor) { return uint64_t{1} * dialer * kMaxPes + acceptor; }
uint64_t dialer_of(uint64_t identity) { return identity / kMaxPes; }
int acceptor_of(uint64_t identity) { return static_cast<int>(identity % kMaxPes); }

}  // namespace

Mesh::Mesh(PeerTable peer_table)
    : peer_table_(std::move(peer_table)),
      reactor_([this](uint64_t identity) -> std::optional<Secret> {
        if (acceptor_of(identity) != rank() || dialer_of(identity) >= peer_table_.peers.size()) return {};
        return peer_table_.secret;
      }),
      links_(peer_table_.peers.size()) {
  for (Descriptor& listener : peer_table_.listeners) reactor_.listen(std::move(listener));
}

void Mesh::send(int pe, Frame frame) {
  const std::lock_guard lock(mutex_);
  if (pe == rank()) {
    to_self_.push_back(std::move(frame));
    return reactor_.wake();
  }
  if (links_.at(pe) == 0)
    links_[pe] = reactor_.dial(peer(pe).address, identity_of(rank(), pe), peer_table_.secret);
  reactor_.send(links_[pe], std::move(frame));
}

void Mesh::poll(std::chrono::milliseconds limit, std::deque<Delivery>& deliveries) {
  std::vector<LinkEvent> events = reactor_.poll(limit);
  const std::lock_guard lock(mutex_);
  for (LinkEvent& event : events) {
    const int acceptor = acceptor_of(event.identity);
    const int pe = acceptor == rank() ? static_cast<int>(dialer_of(event.identity)) : acceptor;
    if (event.kind == LinkEvent::accepted) {
      if (links_[pe] == 0) links_[pe] = event.link;
      continue;
    }
    if (event.kind == LinkEvent::closed) event.content.tag = kLinkLost;
    deliveries.push_back({pe, std::move(event.content)});
  }
  for (Frame& frame : to_self_) deliveries.push_back({rank(), std::move(frame)});
  to_self_.clear();
}

}  // namespace heddle::bootstrap
