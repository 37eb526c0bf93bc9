// The joining side of unique ids.
#include <thread>

#include "base/log.hpp"
#include "bootstrap/launchers/launcher.hpp"
#include "bootstrap/launchers/rendezvous.hpp"
#include "bootstrap/transport/reactor.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;
using namespace rendezvous;
using std::chrono::milliseconds;

constexpr auto kAnswerLimit = 5s;
/// How long a session's server may take to appear, unless HEDDLE_TIMEOUT says otherwise.
constexpr milliseconds kSessionLimit = 5min;

class Joiner final : public Launcher {
 public:
  explicit Joiner(const Options& options)
      : ticket_(Reader(bytes_of(options.id)).value<Ticket>()),
        stall_report_(options.stall_report),
        timeout_(options.timeout) {
    if (ticket_.magic != kMagic ||
        (ticket_.address.family != Address::ipv4 && ticket_.address.family != Address::ipv6)) {
      throw Error(Status::invalid_value,
                  "the unique id does not come from nvshmemx_get_uniqueid. Make it on one process and copy "
                  "all its 128 bytes to the others.");
    }
    name = "unique id";
    rank = options.rank;
    size = options.size;
    key = ticket_.secret;
  }

  std::string allgather(std::string_view mine) override {
    if (!reactor_ && ticket_.is_of_session()) await_session_server();
    if (!reactor_) link_ = reactor_.emplace().dial(ticket_.address, ticket_.serial, ticket_.secret);
    reactor_->send(link_, {block, Writer().value(rank).value(size).text(mine).take()});
    const auto start = Clock::now();
    if (stall_report_ > 0ms && (timeout_ == 0ms || stall_report_ < timeout_)) {
      const Frame answer = await_or_ask(start, stall_report_);
      if (answer.tag == blocks) return answer.payload;
      log::warning(answer.payload + " Still waiting; HEDDLE_TIMEOUT sets a limit.");
    }
    if (timeout_ == 0ms) return await(Clock::time_point::max(), false).value().payload;
    const Frame answer = await_or_ask(start, timeout_);
    if (answer.tag != blocks) throw Error(Status::internal, answer.payload);
    return answer.payload;
  }

  void exchange_done() override { reactor_.reset(); }

 private:
  /// A process that has made its own id may come before the one that can listen.
  void await_session_server() const {
    const auto start = Clock::now();
    const milliseconds limit = timeout_ > 0ms ? timeout_ : kSessionLimit;
    bool warned = stall_report_ == 0ms;
    for (; try_to_serve_session(ticket_.address), !accepts_connections(ticket_.address);
         std::this_thread::sleep_for(50ms)) {
      const auto absence = [&](milliseconds time) {
        return "no process has listened at the session's address " + ticket_.address.text() + " for " +
               log::name_seconds(time) +
               ". HEDDLE_SESSION_ID or NVSHMEM_BOOTSTRAP_UID_SESSION_ID must name a " +
               "free port on the host of some PE.";
      };
      if (Clock::now() - start > limit) throw Error(Status::internal, absence(limit));
      if (Clock::now() - start > stall_report_ && !std::exchange(warned, true))
        log::warning(absence(stall_report_));
    }
  }

  /// The blocks, or if `asked` the absent ranks. Throws if the job is known to be lost.
  std::optional<Frame> await(Clock::time_point deadline, bool asked) {
    while (Clock::now() < deadline) {
      std::optional<Frame> answer;
      for (LinkEvent& event : reactor_->poll(100ms)) {
        const std::string& text = event.content.payload;
        if (event.kind == LinkEvent::closed) {
          throw Error(
              Status::internal,
              maker() + " has exited or cannot be reached (" + text +
                  "). It must run until all PEs have joined; HEDDLE_SOCKET_INTERFACE chooses its interface.");
        }
        if (event.content.tag == refusal) throw Error(Status::invalid_value, text);
        if (event.content.tag == blocks) return std::move(event.content);
        if (asked) answer = std::move(event.content);
      }
      if (answer) return answer;
    }
    return std::nullopt;
  }

  /// The blocks if they come within `limit`, and else a sentence on why not.
  Frame await_or_ask(Clock::time_point start, milliseconds limit) {
    std::optional<Frame> answer = await(start + limit, false);
    if (!answer) {
      reactor_->send(link_, {absent, ""});
      answer = await(Clock::now() + kAnswerLimit, true);
    }
    if (!answer) return {absent, maker() + " does not answer. Check whether it is stopped."};
    if (answer->tag == blocks) return std::move(*answer);
    return {absent, answer->payload + " of " + std::to_string(size) + " did not join within " +
                        log::name_seconds(limit) +
                        ". A process that ends before it joins looks like a slow one, so check that each "
                        "runs and passes this unique id."};
  }

  [[nodiscard]] std::string maker() const {
    if (ticket_.is_of_session()) return "the process that listens at " + ticket_.address.text();
    return "the maker of the unique id (process " + std::to_string(ticket_.maker) + " at " +
           ticket_.address.text() + ")";
  }

  Ticket ticket_;
  milliseconds stall_report_;
  milliseconds timeout_;
  std::optional<Reactor> reactor_;
  LinkId link_ = 0;
};

}  // namespace

std::unique_ptr<Launcher> open_unique_id(const Options& options) { return std::make_unique<Joiner>(options); }

}  // namespace heddle::bootstrap
