#include "emulator/machine/memory/file_exchange.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "emulator/execution.hpp"
#include "emulator/machine/words.hpp"

namespace heddle::emulator::machine {
namespace {

class SocketName {
 public:
  explicit SocketName(uint64_t id) {
    const std::string name = words("heddle-emulator-", id);
    address_.sun_family = AF_UNIX;
    name.copy(&address_.sun_path[1], name.size());
    length_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  }
  [[nodiscard]] const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t length() const { return length_; }

 private:
  sockaddr_un address_{};
  socklen_t length_;
};

/// One byte, with room for one descriptor.
struct Envelope {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};

  Envelope() {
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
};

bool same_user(int connection) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

void send_descriptor(int connection, int descriptor) {
  Envelope envelope;
  auto* header = reinterpret_cast<cmsghdr*>(envelope.control.data());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof descriptor);
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  sendmsg(connection, &envelope.message, MSG_NOSIGNAL);
}

int receive_descriptor(int connection) {
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(recvmsg(connection, &envelope.message, MSG_CMSG_CLOEXEC)) != 1) return -1;
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  int descriptor = -1;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  }
  return descriptor;
}

void serve(int listener, int descriptor) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  for (;;) {
    const int connection = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0) {
      if (errno == EBADF || errno == ENOTSOCK) return;
      usleep(1000);  // out of descriptors, for now
      continue;
    }
    if (same_user(connection)) send_descriptor(connection, descriptor);
    close(connection);
  }
}

}  // namespace

void serve_file(uint64_t id, int descriptor) {
  const SocketName name(id);
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (listener < 0 || bind(listener, name.address(), name.length()) != 0 ||
      listen(listener, SOMAXCONN) != 0) {
    fatal(words("cannot open the Unix socket that shares device memory: ", std::strerror(errno)));
  }
  std::thread(serve, listener, descriptor).detach();
}

int fetch_file(uint64_t id) {
  const SocketName name(id);
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connection < 0) return -1;
  const bool connected = TEMP_FAILURE_RETRY(connect(connection, name.address(), name.length())) == 0;
  const int descriptor = connected && same_user(connection) ? receive_descriptor(connection) : -1;
  close(connection);
  return descriptor;
}

}  // namespace heddle::emulator::machine
