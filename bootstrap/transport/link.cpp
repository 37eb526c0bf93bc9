#include "bootstrap/transport/link.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "bootstrap/transport/address.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

/// Part of every proof, so that builds with different wire formats refuse each other.
constexpr uint32_t kWireVersion = 1;

struct Hello {
  uint64_t identity;
  Secret nonce;
  Secret proof;
};

struct FrameHeader {
  uint32_t bytes;
  uint16_t tag;
  uint16_t descriptors;
};

/// A msghdr for one buffer and at most one descriptor.
struct Message {
  Message(char* bytes, size_t size, bool with_control) : data{bytes, size} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    if (!with_control) return;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Link::Link(Descriptor socket, const SecretFor& secret_for)
    : secret_for_(&secret_for), step_(Step::hello), acceptor_nonce_(random_secret()) {
  attach(std::move(socket));
  if (failure_.empty()) outgoing_.push_back({std::string(bytes_of(acceptor_nonce_))});
}

Link::Link(uint64_t identity, const Secret& secret)
    : step_(Step::challenge), identity_(identity), secret_(secret), dialer_nonce_(random_secret()) {}

void Link::attach(Descriptor socket) {
  socket_ = std::move(socket);
  if (!trusted_user(socket_.get())) fail("the other end belongs to another user");
}

void Link::fail(std::string reason) {
  if (failure_.empty()) failure_ = std::move(reason);
}

void Link::queue(Frame frame) {
  const FrameHeader header{static_cast<uint32_t>(frame.payload.size()), frame.tag,
                           static_cast<uint16_t>(frame.descriptor ? 1 : 0)};
  Piece piece{std::string(bytes_of(header)) + frame.payload, std::move(frame.descriptor)};
  if (proved()) {
    outgoing_.push_back(std::move(piece));
  } else {
    held_.push_back(std::move(piece));
  }
}

void Link::write() {
  while (!outgoing_.empty()) {
    Piece& piece = outgoing_.front();
    Message message(piece.bytes.data() + piece.sent, piece.bytes.size() - piece.sent,
                    static_cast<bool>(piece.descriptor));
    if (piece.descriptor) {
      cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
      rights->cmsg_len = CMSG_LEN(sizeof(int));
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      const int fd = piece.descriptor.get();
      std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    }
    const ssize_t sent = ::sendmsg(socket_.get(), &message.header, MSG_NOSIGNAL);
    congested_ = sent < 0 && (errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM);
    if (sent < 0) {
      if (congested_ || errno == EAGAIN || errno == EINTR) return;
      // Reading reports the end, after whatever the other side managed to send.
      ::shutdown(socket_.get(), SHUT_RDWR);
      outgoing_.clear();
      return;
    }
    piece.descriptor.reset();
    piece.sent += static_cast<size_t>(sent);
    if (piece.sent == piece.bytes.size()) outgoing_.pop_front();
  }
}

void Link::read(std::vector<Frame>& frames) {
  // Bounded, so that one busy link cannot starve the others.
  for (int reads = 0; reads < 16 && failure_.empty() && receive_some(); ++reads) {
    while (!proved() && shake_hands()) {
    }
    if (proved()) split_frames(frames);
    if (incoming_.empty()) return;
  }
}

bool Link::receive_some() {
  std::array<char, 1 << 16> buffer;
  // Without room for control data, the kernel discards the descriptors of one who has proved nothing.
  Message message(buffer.data(), buffer.size(), step_ == Step::welcome || proved());
  const ssize_t received = ::recvmsg(socket_.get(), &message.header, MSG_CMSG_CLOEXEC);
  if (received <= 0) {
    if (received == 0) fail(step_ == Step::welcome ? "the secret was refused" : kHungUp);
    if (received < 0 && errno != EAGAIN && errno != EINTR) fail(std::generic_category().message(errno));
    return false;
  }
  incoming_.append(buffer.data(), static_cast<size_t>(received));
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
      descriptors_.emplace_back(fd);
    }
  } else if (message.header.msg_control != nullptr && (message.header.msg_flags & MSG_CTRUNC) != 0) {
    descriptors_.emplace_back();
  }
  return true;
}

Secret Link::proof(char role) const {
  Writer transcript;
  transcript.value(role).value(kWireVersion).value(identity_).value(acceptor_nonce_).value(dialer_nonce_);
  return keyed_hash(secret_, transcript.take());
}

/// Takes one step, if its bytes have arrived.
bool Link::shake_hands() {
  const size_t needed = step_ == Step::hello ? sizeof(Hello) : sizeof(Secret);
  if (incoming_.size() < needed) return false;
  Reader reader(incoming_);
  bool accepted = true;
  if (step_ == Step::challenge) {
    acceptor_nonce_ = reader.value<Secret>();
    outgoing_.push_back({std::string(bytes_of(Hello{identity_, dialer_nonce_, proof('d')}))});
  } else if (step_ == Step::hello) {
    const auto hello = reader.value<Hello>();
    identity_ = hello.identity;
    dialer_nonce_ = hello.nonce;
    const std::optional<Secret> secret = (*secret_for_)(identity_);
    secret_ = secret.value_or(Secret{});
    accepted = secret && same_secret(hello.proof, proof('d'));
    if (accepted) outgoing_.push_back({std::string(bytes_of(proof('a')))});
  } else {
    accepted = same_secret(reader.value<Secret>(), proof('a'));
  }
  if (!accepted) {
    fail("the other end does not hold the secret");
    return false;
  }
  incoming_.erase(0, needed);
  step_ = step_ == Step::challenge ? Step::welcome : Step::frames;
  if (proved()) {
    for (Piece& piece : held_) outgoing_.push_back(std::move(piece));
    held_.clear();
  }
  return true;
}

void Link::split_frames(std::vector<Frame>& frames) {
  std::string_view rest = incoming_;
  while (rest.size() >= sizeof(FrameHeader)) {
    const auto header = Reader(rest).value<FrameHeader>();
    if (header.bytes > kMaxFrameBytes || header.descriptors > 1 || header.descriptors > descriptors_.size()) {
      return fail("a frame is malformed");
    }
    if (rest.size() - sizeof header < header.bytes) break;
    frames.push_back({header.tag, std::string(rest.substr(sizeof header, header.bytes))});
    if (header.descriptors == 1) {
      frames.back().descriptor = std::move(descriptors_.front());
      descriptors_.pop_front();
    }
    rest.remove_prefix(sizeof header + header.bytes);
  }
  incoming_.erase(0, incoming_.size() - rest.size());
}

}  // namespace heddle::bootstrap
