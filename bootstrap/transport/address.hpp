// Where a PE listens, and the sockets that go with it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "bootstrap/options.hpp"

namespace heddle::bootstrap {

/// Travels as raw bytes.
struct Address {
  enum Family : uint16_t { none, local, ipv4, ipv6 };
  Family family = none;
  uint16_t port = 0;
  std::array<uint8_t, 16> bytes{};  ///< an IP address, or the random name of an abstract Unix socket

  [[nodiscard]] std::string text() const;
};

struct Listener {
  Descriptor socket;
  Address address;
};

/// An abstract Unix socket: it needs no file system and leaves nothing behind.
[[nodiscard]] Listener listen_locally();
/// TCP, at any free port if `address` names none.
[[nodiscard]] Listener listen_at(const Address& address);

/// One address of a network interface that is up.
struct Interface {
  std::string name;
  Address address;
  bool has_carrier = true;
  bool is_loopback = false;
};

/// The address of the likeliest to reach other hosts, among those that `options` allow; the first of equals.
[[nodiscard]] Address choose_address(const std::vector<Interface>& interfaces, const SocketOptions& options);
/// The same among this host's.
[[nodiscard]] Address interface_address(const SocketOptions& options);
/// Whether `name` passes a filter written as SocketOptions::interface.
[[nodiscard]] bool interface_matches(std::string_view filter, std::string_view name);
/// "host:port" or "[ipv6]:port".
[[nodiscard]] Address parse_address(std::string_view text);

/// For the TCP connections that this process makes or accepts from now on.
void set_longest_outage(std::chrono::milliseconds limit);

/// These two give non-blocking sockets, or an empty descriptor with errno set.
/// A TCP connection may still be under way.
[[nodiscard]] Descriptor start_connection(const Address& address);
[[nodiscard]] Descriptor accept_connection(int listener);

/// Whether a connection to `address` comes about within a second. It is closed again.
[[nodiscard]] bool accepts_connections(const Address& address);

/// False for a Unix socket whose other end belongs to another user.
[[nodiscard]] bool trusted_user(int socket);

}  // namespace heddle::bootstrap
