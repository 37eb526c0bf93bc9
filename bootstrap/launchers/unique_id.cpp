// The joining side of unique ids.
#include "bootstrap/launchers/launcher.hpp"
#include "bootstrap/launchers/rendezvous.hpp"
#include "bootstrap/log.hpp"
#include "bootstrap/transport/switchboard.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;
using namespace rendezvous;

constexpr std::chrono::milliseconds kNoticeAfter = 30s;
constexpr auto kAnswerLimit = 5s;

class Joiner final : public Launcher {
 public:
  explicit Joiner(const Options& options)
      : ticket_(Reader(bytes_of(options.id)).value<Ticket>()), timeout_(options.timeout) {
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
    if (!board_) link_ = board_.emplace().dial(ticket_.address, ticket_.serial, ticket_.secret);
    board_->send(link_, {block, Writer().value(rank).value(size).text(mine).take()});
    const bool fatal = timeout_ > 0ms;
    const auto patience = fatal ? timeout_ : kNoticeAfter;
    const auto start = Clock::now();
    bool asked = false;
    while (true) {
      for (LinkEvent& event : board_->poll(100ms)) {
        const std::string& text = event.content.payload;
        if (event.kind == LinkEvent::closed) unreachable(text);
        if (event.content.tag == blocks) return text;
        if (event.content.tag == refusal) throw Error(Status::invalid_value, text);
        const std::string notice = text + " of " + std::to_string(size) + " did not join within " +
                                   log::name_seconds(patience) +
                                   ". Check that each runs and passes this unique id.";
        if (fatal) throw Error(Status::internal, notice);
        log::warning(notice + " Still waiting; HEDDLE_TIMEOUT sets a limit.");
      }
      const auto waited = Clock::now() - start;
      if (waited > patience && !std::exchange(asked, true)) board_->send(link_, {absent, ""});
      if (fatal && waited > patience + kAnswerLimit) unreachable("no answer");
    }
  }

  void exchange_done() override { board_.reset(); }

 private:
  [[noreturn]] void unreachable(const std::string& cause) const {
    throw Error(Status::internal, "cannot reach the process that made the unique id, at " +
                                      ticket_.address.text() + ": " + cause +
                                      ". It must run until all PEs have joined; "
                                      "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME chooses its interface.");
  }

  Ticket ticket_;
  std::chrono::milliseconds timeout_;
  std::optional<Switchboard> board_;
  LinkId link_ = 0;
};

}  // namespace

std::unique_ptr<Launcher> open_unique_id(const Options& options) { return std::make_unique<Joiner>(options); }

}  // namespace heddle::bootstrap
