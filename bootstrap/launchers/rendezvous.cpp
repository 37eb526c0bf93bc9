// The serving side of unique ids: one thread and one socket for all ids of a process.
// An id's secret is derived from its serial, so nothing is stored until somebody joins.
#include "bootstrap/launchers/rendezvous.hpp"

#include "bootstrap/log.hpp"
#include "bootstrap/transport/switchboard.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

using namespace rendezvous;

/// One exchange in progress.
struct Round {
  std::vector<LinkId> links;  ///< by rank; zero until that rank has come
  std::vector<std::string> blocks;
  size_t arrived = 0;
  std::string refusal;
};

class Server {
 public:
  Server() : board_([this](uint64_t serial) { return secret_of(serial); }) {
    start_service_thread("heddle-ids", [this] {
      while (true) {
        for (const LinkEvent& event : board_.poll(std::chrono::seconds(10))) handle(event);
      }
    }).detach();
  }

  Ticket issue(const Address& wanted) {
    auto found = listening_.find(wanted.text());
    if (found == listening_.end()) {
      Listener listener = listen_at(wanted);
      board_.listen(std::move(listener.socket));
      found = listening_.emplace(wanted.text(), listener.address).first;
    }
    ++issued_;
    return {kMagic, issued_, secret_of(issued_), found->second};
  }

  const pid_t owner = ::getpid();

 private:
  [[nodiscard]] Secret secret_of(uint64_t serial) const { return keyed_hash(master_, bytes_of(serial)); }

  void handle(const LinkEvent& event) try {
    if (event.kind == LinkEvent::frame && event.content.tag == block) return arrive(event);
    const auto found = rounds_.find(event.identity);
    if (found == rounds_.end()) return;
    Round& round = found->second;
    std::vector<int> missing;
    for (int rank = 0; rank < static_cast<int>(round.links.size()); ++rank) {
      if (round.links[rank] == 0) missing.push_back(rank);
      if (event.kind == LinkEvent::closed && round.links[rank] == event.link) {
        refuse(round, "PE " + std::to_string(rank) + " left while the job was starting. See its output.");
      }
    }
    if (event.kind == LinkEvent::frame) board_.send(event.link, {absent, log::name_pes(missing)});
  } catch (const Error& error) {
    board_.send(event.link, {refusal, error.what()});
  }

  void arrive(const LinkEvent& event) {
    Reader reader(event.content.payload);
    const auto rank = reader.value<uint32_t>();
    const auto size = reader.value<uint32_t>();
    const std::string_view bytes = reader.text();
    if (size > kMaxPes || rank >= size) throw Error(Status::invalid_value, "the rank is out of range.");
    Round& round = rounds_[event.identity];
    if (round.links.empty()) {
      reserve_descriptors(4 * static_cast<int>(size));
      round.links.resize(size);
      round.blocks.resize(size);
    }
    if (round.links.size() != size) {
      refuse(round, "PE " + std::to_string(rank) + " passed nranks = " + std::to_string(size) +
                        ", and another PE " + std::to_string(round.links.size()) +
                        ". Pass the same number on all.");
    } else if (round.links[rank] != 0) {
      refuse(round, "two processes passed rank " + std::to_string(rank) +
                        ". Give each its own rank, and each job its own id.");
    }
    if (!round.refusal.empty()) return board_.send(event.link, {refusal, round.refusal});
    round.links[rank] = event.link;
    round.blocks[rank] = bytes;
    if (++round.arrived < size) return;
    std::string all;
    for (const std::string& each : round.blocks) all += each;
    for (const LinkId link : round.links) board_.send(link, {blocks, all});
    rounds_.erase(event.identity);
  }

  /// The refusal stays, so that latecomers do not wait for those who have left.
  void refuse(Round& round, const std::string& reason) {
    if (!round.refusal.empty()) return;
    round.refusal = reason;
    for (const LinkId link : round.links) board_.send(link, {refusal, reason});
  }

  const Secret master_ = random_secret();
  Switchboard board_;
  std::map<uint64_t, Round> rounds_;          ///< the thread's own
  std::map<std::string, Address> listening_;  ///< the callers' own, as is the count
  uint64_t issued_ = 0;
};

}  // namespace

UniqueId make_unique_id(const SocketOptions& sockets) {
  const Address address =
      sockets.session.empty() ? interface_address(sockets) : parse_address(sockets.session);
  static std::mutex mutex;
  static Server* server = nullptr;  // never destroyed: its thread runs until exit
  const std::lock_guard lock(mutex);
  if (server == nullptr || server->owner != ::getpid()) server = new Server;
  UniqueId id{};
  bytes_of(server->issue(address)).copy(id.data(), id.size());
  return id;
}

}  // namespace heddle::bootstrap
