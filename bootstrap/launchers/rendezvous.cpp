// The serving side of unique ids: one thread and one socket for all ids of a process.
// An id's secret is derived from its serial, so nothing is stored until somebody joins.
#include "bootstrap/launchers/rendezvous.hpp"

#include <atomic>
#include <memory>

#include "base/log.hpp"
#include "base/process.hpp"
#include "bootstrap/transport/reactor.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

using namespace rendezvous;

/// Marks the serials whose secret every process can work out.
constexpr uint64_t kOfSession = uint64_t{1} << 63;

/// The PEs that join one job. They keep their links over its exchanges: one, or two if it spans hosts.
struct Gathering {
  std::vector<LinkId> links;  ///< by rank; zero until that rank has come, and between exchanges
  std::vector<std::string> blocks;
  size_t arrived = 0;
  std::string refusal;
};

struct Member {
  std::shared_ptr<Gathering> gathering;
  uint32_t rank;
};

class Server {
 public:
  Server() : reactor_([this](uint64_t serial) { return secret_of(serial); }) {
    start_service_thread("heddle-ids", [this] {
      while (true) {
        for (const LinkEvent& event : reactor_.poll(std::chrono::seconds(10))) handle(event);
      }
    }).detach();
  }

  Ticket issue(const Address& wanted) {
    const Address address = listen(wanted);
    ++issued_;
    return {kMagic, issued_, secret_of(issued_), address, owner};
  }

  Ticket issue_for_session(const Address& address) {
    try_to_serve(address);
    const uint64_t serial = kOfSession | ++issued_for_sessions_;
    return {kMagic, serial, secret_of(serial), address, 0};
  }

  void try_to_serve(const Address& address) try {
    in_session_ = true;
    listen(address);
  } catch (const Error& error) {
    if (!std::exchange(told_why_not_, true))
      log::info(std::string("this process leaves the session's address to another: ") + error.what());
  }

  const pid_t owner = ::getpid();

 private:
  [[nodiscard]] Secret secret_of(uint64_t serial) const {
    return keyed_hash(in_session_ && (serial & kOfSession) != 0 ? Secret{} : master_, bytes_of(serial));
  }

  Address listen(const Address& wanted) {
    auto found = listening_.find(wanted.text());
    if (found == listening_.end()) {
      Listener listener = listen_at(wanted);
      reactor_.listen(std::move(listener.socket));
      found = listening_.emplace(wanted.text(), listener.address).first;
    }
    return found->second;
  }

  void handle(const LinkEvent& event) try {
    if (event.kind == LinkEvent::frame && event.content.tag == block) return arrive(event);
    const auto found = members_.find(event.link);
    if (found == members_.end()) return;
    Gathering& gathering = *found->second.gathering;
    if (event.kind == LinkEvent::closed) {
      // After the last exchange nobody is left to hear this.
      refuse(gathering,
             "PE " + std::to_string(found->second.rank) +
                 " has died or given up while the job was starting. Look for the cause in its output.");
      members_.erase(found);
      return;
    }
    std::vector<int> missing;
    for (int rank = 0; rank < std::ssize(gathering.links); ++rank) {
      if (gathering.links[rank] == 0) missing.push_back(rank);
    }
    if (gathering.links[found->second.rank] != 0) reactor_.send(event.link, {absent, log::name_pes(missing)});
  } catch (const Error& error) {
    reactor_.send(event.link, {refusal, error.what()});
  }

  std::shared_ptr<Gathering> gathering_of(const LinkEvent& event, uint32_t size) {
    if (const auto found = members_.find(event.link); found != members_.end()) return found->second.gathering;
    std::shared_ptr<Gathering>& forming = forming_[event.identity];
    if (!forming) {
      reserve_descriptors(4 * static_cast<int>(size));
      forming = std::make_shared<Gathering>();
      forming->links.resize(size);
      forming->blocks.resize(size);
    }
    return forming;
  }

  void arrive(const LinkEvent& event) {
    Reader reader(event.content.payload);
    const auto rank = reader.value<uint32_t>();
    const auto size = reader.value<uint32_t>();
    const std::string_view bytes = reader.text();
    if (size > kMaxPes || rank >= size) throw Error(Status::invalid_value, "the rank is out of range.");
    const std::shared_ptr<Gathering> shared = gathering_of(event, size);
    Gathering& gathering = *shared;
    if (gathering.links.size() != size) {
      refuse(gathering, "PE " + std::to_string(rank) + " passed nranks = " + std::to_string(size) +
                            ", and another PE " + std::to_string(gathering.links.size()) +
                            ". Pass the same number on all.");
    } else if (gathering.links[rank] != 0) {
      refuse(gathering, "two processes passed rank " + std::to_string(rank) +
                            ". Give each its own rank, and each job its own id.");
    }
    if (!gathering.refusal.empty()) return reactor_.send(event.link, {refusal, gathering.refusal});
    const bool first_exchange = members_.try_emplace(event.link, Member{shared, rank}).second;
    gathering.links[rank] = event.link;
    gathering.blocks[rank] = bytes;
    if (++gathering.arrived < size) return;
    std::string all;
    for (const std::string& each : gathering.blocks) all += each;
    for (LinkId& link : gathering.links) reactor_.send(std::exchange(link, 0), {blocks, all});
    gathering.arrived = 0;
    if (first_exchange) forming_.erase(event.identity);
  }

  /// The refusal stays, so that latecomers do not wait for those who have left.
  void refuse(Gathering& gathering, const std::string& reason) {
    if (!gathering.refusal.empty()) return;
    gathering.refusal = reason;
    for (const LinkId link : gathering.links) reactor_.send(link, {refusal, reason});
  }

  const Secret master_ = random_secret();
  std::atomic<bool> in_session_ = false;
  Reactor reactor_;
  // The thread's own.
  std::map<uint64_t, std::shared_ptr<Gathering>> forming_;  ///< by serial, until all its PEs have come
  std::map<LinkId, Member> members_;
  // The callers' own.
  std::map<std::string, Address> listening_;
  uint64_t issued_ = 0;
  uint64_t issued_for_sessions_ = 0;
  bool told_why_not_ = false;
};

std::mutex server_mutex;

/// The caller holds the mutex.
Server& own_server() {
  static Server* server = nullptr;  // never destroyed: its thread runs until exit
  if (server == nullptr || server->owner != ::getpid()) server = new Server;
  return *server;
}

}  // namespace

void rendezvous::try_to_serve_session(const Address& address) {
  const std::lock_guard lock(server_mutex);
  own_server().try_to_serve(address);
}

UniqueId make_unique_id(const SocketOptions& sockets) {
  const std::string& named = sockets.rendezvous.empty() ? sockets.session : sockets.rendezvous;
  const Address address = named.empty() ? interface_address(sockets) : parse_address(named);
  // Without a port, only the id can tell the others where to go.
  const bool of_session = sockets.rendezvous.empty() && address.port != 0;
  const std::lock_guard lock(server_mutex);
  UniqueId id{};
  bytes_of(of_session ? own_server().issue_for_session(address) : own_server().issue(address))
      .copy(id.data(), id.size());
  return id;
}

}  // namespace heddle::bootstrap
