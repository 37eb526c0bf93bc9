#include "bootstrap/transport/address.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "bootstrap/transport/secret.hpp"

namespace heddle::bootstrap {
namespace {

struct NativeAddress {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local{};
  };
  socklen_t size = sizeof(sockaddr_un);
};

NativeAddress to_native(const Address& address) {
  NativeAddress native;
  if (address.family == Address::ipv4) {
    native.v4 = {.sin_family = AF_INET, .sin_port = htons(address.port), .sin_addr = {}, .sin_zero = {}};
    std::memcpy(&native.v4.sin_addr, address.bytes.data(), 4);
    native.size = sizeof native.v4;
  } else if (address.family == Address::ipv6) {
    native.v6 = {};
    native.v6.sin6_family = AF_INET6;
    native.v6.sin6_port = htons(address.port);
    std::memcpy(&native.v6.sin6_addr, address.bytes.data(), 16);
    native.size = sizeof native.v6;
  } else {
    const std::string name = address.text();
    native.local.sun_family = AF_UNIX;
    name.copy(native.local.sun_path + 1, name.size() - 1, 1);
    native.size = offsetof(sockaddr_un, sun_path) + name.size();
  }
  return native;
}

Address from_native(const sockaddr* native) {
  Address address;
  if (native->sa_family == AF_INET) {
    const auto* v4 = reinterpret_cast<const sockaddr_in*>(native);
    address = {Address::ipv4, ntohs(v4->sin_port)};
    std::memcpy(address.bytes.data(), &v4->sin_addr, 4);
  } else if (native->sa_family == AF_INET6) {
    const auto* v6 = reinterpret_cast<const sockaddr_in6*>(native);
    // A link-local address means nothing without a scope, which differs from host to host.
    if (IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr)) return address;
    address = {Address::ipv6, ntohs(v6->sin6_port)};
    std::memcpy(address.bytes.data(), &v6->sin6_addr, 16);
  }
  return address;
}

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

int domain_of(int socket) {
  int domain = AF_UNIX;
  socklen_t size = sizeof domain;
  ::getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &size);
  return domain;
}

std::atomic<std::chrono::milliseconds> longest_outage{SocketOptions{}.longest_outage};

/// A host that vanishes sends no reset, so the kernel probes it, and gives up after the longest outage.
void tune(int socket) {
  if (domain_of(socket) == AF_UNIX) return;
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  const auto limit = static_cast<int>(std::min<int64_t>(longest_outage.load().count(), INT_MAX));
  if (limit == 0) return;
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 2);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, limit);  // also stands in for a count of probes
}

Descriptor open_socket(const NativeAddress& native) {
  return Descriptor(::socket(native.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

Address::Family parse_family(std::string_view text) {
  const std::string name(trimmed(text));
  if (name.empty()) return Address::none;
  if (::strcasecmp(name.c_str(), "AF_INET") == 0) return Address::ipv4;
  if (::strcasecmp(name.c_str(), "AF_INET6") == 0) return Address::ipv6;
  throw Error(Status::invalid_value, "HEDDLE_SOCKET_FAMILY (or NVSHMEM_BOOTSTRAP_UID_SOCK_FAMILY) is '" +
                                         name + "'. Set it to AF_INET or AF_INET6.");
}

/// What an interface is, from the best for a job to the worst.
enum class Standing : uint8_t { preferred, infiniband, ordinary, bridge, link_local, dead, loopback };

Standing standing_of(const Interface& interface, const SocketOptions& options) {
  const Address& address = interface.address;
  if (interface.is_loopback) return Standing::loopback;
  if (!interface.has_carrier) return Standing::dead;
  // Such as the link to a server's management controller, which has the same address on every host.
  if (address.family == Address::ipv4 && address.bytes[0] == 169 && address.bytes[1] == 254)
    return Standing::link_local;
  // A list of exclusions says only what is worse.
  const std::string_view wish = trimmed(options.preferred_interface);
  const bool matches = interface_matches(wish, interface.name);
  if (!wish.empty() && !wish.starts_with('^') && matches) return Standing::preferred;
  if ((wish.starts_with('^') && !matches) || interface_matches("docker,virbr,br-,cni,podman", interface.name))
    return Standing::bridge;
  return interface.name.starts_with("ib") ? Standing::infiniband : Standing::ordinary;
}

std::vector<Interface> interfaces_that_are_up() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) throw_errno("listing the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const Address address = from_native(entry->ifa_addr);
    if (address.family == Address::none) continue;
    interfaces.push_back({entry->ifa_name, address, (entry->ifa_flags & IFF_RUNNING) != 0,
                          (entry->ifa_flags & IFF_LOOPBACK) != 0});
  }
  return interfaces;
}

}  // namespace

std::string Address::text() const {
  if (family == ipv4 || family == ipv6) {
    std::array<char, INET6_ADDRSTRLEN> host{};
    ::inet_ntop(family == ipv4 ? AF_INET : AF_INET6, bytes.data(), host.data(), host.size());
    const std::string name = host.data();
    return (family == ipv4 ? name : "[" + name + "]") + ":" + std::to_string(port);
  }
  std::string name = "@heddle-";
  for (const uint8_t byte : bytes) name += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return name;
}

Listener listen_locally() {
  Address address{Address::local};
  std::memcpy(address.bytes.data(), random_secret().data(), address.bytes.size());
  return listen_at(address);
}

Listener listen_at(const Address& address) {
  NativeAddress native = to_native(address);
  Descriptor socket = open_socket(native);
  if (socket && address.port != 0) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (!socket || ::bind(socket.get(), &native.any, native.size) != 0 ||
      ::listen(socket.get(), 2 * kMaxPes) != 0 ||
      ::getsockname(socket.get(), &native.any, &native.size) != 0) {
    throw_errno("listening at " + address.text());
  }
  return {std::move(socket), address.family == Address::local ? address : from_native(&native.any)};
}

bool interface_matches(std::string_view filter, std::string_view name) {
  filter = trimmed(filter);
  const bool exclude = filter.starts_with('^');
  if (exclude) filter.remove_prefix(1);
  const bool exact = filter.starts_with('=');
  if (exact) filter.remove_prefix(1);
  if (filter.empty()) return true;
  while (true) {
    const size_t comma = filter.find(',');
    const std::string_view entry = trimmed(filter.substr(0, comma));
    if (!entry.empty() && (exact ? name == entry : name.starts_with(entry))) return !exclude;
    if (comma == std::string_view::npos) return exclude;
    filter.remove_prefix(comma + 1);
  }
}

void set_longest_outage(std::chrono::milliseconds limit) { longest_outage = limit; }

Address interface_address(const SocketOptions& options) {
  return choose_address(interfaces_that_are_up(), options);
}

Address choose_address(const std::vector<Interface>& interfaces, const SocketOptions& options) {
  const Address::Family family = parse_family(options.family);
  const auto rank = [&](const Interface& interface) {
    return std::pair(standing_of(interface, options), interface.address.family);
  };
  const Interface* best = nullptr;
  std::string offered;
  for (const Interface& interface : interfaces) {
    offered.append(offered.empty() ? "" : ", ").append(interface.name);
    offered += interface.address.family == Address::ipv4 ? " (AF_INET)" : " (AF_INET6)";
    if (family != Address::none && interface.address.family != family) continue;
    if (!interface_matches(options.interface, interface.name)) continue;
    if (best == nullptr || rank(interface) < rank(*best)) best = &interface;
  }
  if (best != nullptr) return best->address;
  throw Error(
      Status::invalid_value,
      "no network interface matches '" + options.interface + "'" +
          (options.family.empty() ? "" : " with " + options.family) +
          ". Set HEDDLE_SOCKET_INTERFACE (or NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME) to one of this host's: " +
          (offered.empty() ? "none that is up" : offered) + ".");
}

Address parse_address(std::string_view text) {
  text = trimmed(text);
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string_view digits = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  uint16_t port = 0;
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), port);
  Address address;
  addrinfo* found = nullptr;
  if (problem == std::errc() && end == digits.end() && !host.empty() &&
      ::getaddrinfo(std::string(host).c_str(), nullptr, nullptr, &found) == 0) {
    address = from_native(found->ai_addr);
    address.port = port;
    ::freeaddrinfo(found);
  }
  if (address.family != Address::none) return address;
  throw Error(Status::invalid_value,
              "HEDDLE_RENDEZVOUS, HEDDLE_SESSION_ID or NVSHMEM_BOOTSTRAP_UID_SESSION_ID is '" +
                  std::string(text) + "'. Set it to host:port or [ipv6]:port, with an address of this host.");
}

Descriptor start_connection(const Address& address) {
  const NativeAddress native = to_native(address);
  Descriptor socket = open_socket(native);
  if (!socket) return socket;
  tune(socket.get());
  if (::connect(socket.get(), &native.any, native.size) != 0 && errno != EINPROGRESS) {
    const int code = errno;
    socket.reset();
    errno = code;
  }
  return socket;
}

bool accepts_connections(const Address& address) {
  const Descriptor socket = start_connection(address);
  pollfd connecting{socket.get(), POLLOUT, 0};
  return socket && ::poll(&connecting, 1, 1000) == 1 && connecting.revents == POLLOUT;
}

Descriptor accept_connection(int listener) {
  Descriptor socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) tune(socket.get());
  return socket;
}

bool trusted_user(int socket) {
  if (domain_of(socket) != AF_UNIX) return true;
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

}  // namespace heddle::bootstrap
