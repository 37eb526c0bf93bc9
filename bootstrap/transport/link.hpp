// One non-blocking connection, whose ends prove a secret to each other and then exchange frames.
//
//   acceptor:  nonce
//   dialer:    identity, nonce, hash of both nonces and the identity
//   acceptor:  another hash of the same
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "bootstrap/transport/secret.hpp"

namespace heddle::bootstrap {

/// The failure of a link that the other end has closed.
inline constexpr const char* kHungUp = "the connection was closed";

inline constexpr size_t kMaxFrameBytes = size_t{65} << 20;

struct Frame {
  uint16_t tag = 0;
  std::string payload;
  Descriptor descriptor = {};  ///< Unix sockets only; arrives empty if the receiver has no room for it
};

/// The secret that a dialer with this identity must hold; nothing, to turn it away.
using SecretFor = std::function<std::optional<Secret>(uint64_t identity)>;

class Link {
 public:
  /// The accepting end. `secret_for` must outlive the link.
  Link(Descriptor socket, const SecretFor& secret_for);
  /// The dialing end, which waits for `attach`.
  Link(uint64_t identity, const Secret& secret);
  void attach(Descriptor socket);

  /// Frames wait here until the other end has proved the secret.
  void queue(Frame frame);
  /// Writes what the socket takes.
  void write();
  /// Appends the whole frames that have arrived.
  void read(std::vector<Frame>& frames);
  void fail(std::string reason);

  [[nodiscard]] int socket() const { return socket_.get(); }
  [[nodiscard]] uint64_t identity() const { return identity_; }
  [[nodiscard]] bool dialed() const { return secret_for_ == nullptr; }
  [[nodiscard]] bool proved() const { return step_ == Step::frames; }
  [[nodiscard]] bool flushed() const { return outgoing_.empty() && held_.empty(); }
  /// Whether only room in the socket is missing. Too many descriptors in flight also hold writes back.
  [[nodiscard]] bool wants_room() const { return !outgoing_.empty() && !congested_; }
  /// Why the link is dead; empty while it lives.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  enum class Step { challenge, hello, welcome, frames };
  struct Piece {
    std::string bytes;
    Descriptor descriptor = {};
    size_t sent = 0;
  };

  bool receive_some();
  bool shake_hands();
  void split_frames(std::vector<Frame>& frames);
  [[nodiscard]] Secret proof(char role) const;

  Descriptor socket_;
  const SecretFor* secret_for_ = nullptr;
  Step step_;
  uint64_t identity_ = 0;
  Secret secret_{};
  Secret acceptor_nonce_{};
  Secret dialer_nonce_{};
  std::string incoming_;
  std::deque<Descriptor> descriptors_;
  std::deque<Piece> outgoing_;
  std::vector<Piece> held_;
  bool congested_ = false;
  std::string failure_;
};

}  // namespace heddle::bootstrap
