#include "bootstrap/control/peer_table.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <optional>

#include "base/log.hpp"
#include "base/process.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

/// Under 128 bytes, so that its text fits the shortest values of a PMI launcher.
struct Card {
  Secret seed;  ///< of the job's secret; only PE 0's counts
  uint64_t host;
  uint64_t network_namespace;
  Address address;
  int32_t process;
  std::array<char, 64> host_name;
};

/// Containers on one kernel share a boot id, and clones of one image may share a name.
uint64_t host_identity(std::string_view name) {
  std::array<char, 64> boot{};
  const Descriptor file(::open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
  if (!file || ::read(file.get(), boot.data(), boot.size()) < 0) boot = {};
  return keyed_hash({}, Writer().value(boot).text(name).take())[0];
}

Card own_card(const Address& address) {
  Card card{random_secret(), 0, 0, address, ::getpid(), {}};
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  std::string_view(name.data()).copy(card.host_name.data(), card.host_name.size() - 1);
  card.host = host_identity(name.data());
  struct stat network{};
  if (::stat("/proc/thread-self/ns/net", &network) == 0 || ::stat("/proc/self/ns/net", &network) == 0) {
    card.network_namespace = network.st_ino;
  }
  return card;
}

template <class T>
std::vector<T> exchange(Launcher& launcher, const T& mine) {
  const std::string bytes = launcher.allgather(bytes_of(mine));
  if (bytes.size() != sizeof(T) * launcher.size) {
    throw Error(Status::internal,
                "the PEs' addresses have different formats. Run one build of Heddle on all.");
  }
  std::vector<T> all(launcher.size);
  std::memcpy(all.data(), bytes.data(), bytes.size());
  return all;
}

void check_place(const Launcher& launcher) {
  const std::string size = std::to_string(launcher.size);
  if (launcher.size > kMaxPes) {
    throw Error(Status::not_supported,
                "the job has " + size + " PEs. Heddle runs at most " + std::to_string(kMaxPes) + ".");
  }
  if (launcher.rank < 0 || launcher.rank >= launcher.size) {
    throw Error(Status::invalid_value, "rank " + std::to_string(launcher.rank) + " is not in a job of " +
                                           size + " PEs. Number the PEs from 0.");
  }
}

/// A PE that cannot listen still takes part in the exchange, so that none waits for it.
void add_tcp(Launcher& launcher, const SocketOptions& sockets, PeerTable& peer_table) {
  Listener listener;
  std::optional<Error> failure;
  try {
    listener = listen_at(interface_address(sockets));
  } catch (const Error& error) {
    failure = error;
  }
  const std::vector<Address> addresses = exchange(launcher, listener.address);
  if (failure) throw Error(*failure);
  peer_table.listeners.push_back(std::move(listener.socket));
  for (int pe = 0; pe < launcher.size; ++pe) {
    if (addresses[pe].family == Address::none) {
      throw Error(Status::internal, "PE " + std::to_string(pe) + " cannot open a TCP port. See its output.");
    }
    Peer& peer = peer_table.peers[pe];
    if (peer.descriptor_group != peer_table.peers[peer_table.rank].descriptor_group)
      peer.address = addresses[pe];
  }
}

}  // namespace

PeerTable exchange_peer_table(Launcher& launcher, const Options& options) {
  check_place(launcher);
  log::set_pe(launcher.rank);
  reserve_descriptors(4 * launcher.size);
  PeerTable peer_table;
  peer_table.rank = launcher.rank;
  Listener local;
  if (launcher.size > 1) {
    local = listen_locally();
    peer_table.listeners.push_back(std::move(local.socket));
  }
  std::vector<Card> cards = exchange(launcher, own_card(local.address));
  peer_table.secret = keyed_hash(launcher.key, bytes_of(cards[0].seed));

  std::map<uint64_t, int> hosts;
  std::map<std::pair<uint64_t, uint64_t>, int> groups;
  for (int pe = 0; pe < launcher.size; ++pe) {
    Card& card = cards[pe];
    card.host_name.back() = '\0';
    peer_table.peers.push_back(
        {card.host_name.data(), card.process, hosts.emplace(card.host, pe).first->second,
         groups.emplace(std::pair(card.host, card.network_namespace), pe).first->second, card.address});
  }
  if (groups.size() > 1) add_tcp(launcher, options.sockets, peer_table);
  launcher.exchange_done();
  return peer_table;
}

}  // namespace heddle::bootstrap
