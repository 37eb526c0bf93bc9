#include "runtime/network/proxy.hpp"

#include <algorithm>
#include <heddle/abi/state.hpp>

#include "base/log.hpp"
#include "base/process.hpp"
#include "runtime/cuda/gpu.hpp"

namespace heddle::runtime::network {
namespace {

using namespace std::chrono_literals;

// A kernel cannot wake a thread, so the ring is polled: without pause while calls keep coming, and then
// with naps that grow, which an arriving message cuts short.
constexpr auto kSpinFor = 2ms;
constexpr std::chrono::microseconds kShortestNap = 50us;
constexpr std::chrono::microseconds kLongestNap = 500us;
constexpr int kNapsPerIdleTime = 32;
/// On a CPU that others want, a thread that naps gets it back much sooner than one that spins.
constexpr auto kLongYield = 1ms;
constexpr auto kCrowdedFor = 200ms;
/// Arrivals that may share one wait for the copy engine.
constexpr int kBatch = 16;
/// So long the proxy takes further requests while its copies run, such as the signal behind a put. Then it
/// waits for them, or a flood would hold up every reply.
constexpr auto kTimeToCopy = 20us;
/// A kernel often answers a signal at once, and its request can then carry the receipt.
constexpr auto kTimeToReact = 20us;
/// While a reply may be on its way, even a yield adds to the latency.
constexpr auto kRoundTrip = 30us;

}  // namespace

Proxy::Proxy(const ProxySetup& setup)
    : setup_(setup),
      messages_(setup.engine, setup.control.rank(), setup.control.size(), setup.token,
                [this](const Message& message, std::string_view data) { receive(message, data); }),
      origin_(setup.ring, messages_, setup.direct, setup.control.size()),
      target_(messages_, setup.local, setup.span, setup.staging, copies_),
      link_check_(setup.control),
      meeting_actions_{
          [this](int pe, const Message& step) { origin_.send(pe, step); },
          [this](uint64_t offset, uint64_t flag) { target_.store_now(offset, bootstrap::bytes_of(flag)); }} {
  thread_ = start_service_thread("heddle-proxy", [this] {
    try {
      serve();
    } catch (const std::exception& error) {
      if (driver_has_shut_down()) return;  // the process is exiting, which the control plane tells the others
      setup_.control.end_job(1, std::string("the network proxy stopped: ") + error.what());
    }
  });
}

Proxy::~Proxy() {
  stopping_ = true;
  thread_.join();
}

std::unique_lock<std::mutex> Proxy::pause() {
  ++pauses_wanted_;
  std::unique_lock lock(working_);
  --pauses_wanted_;
  return lock;
}

void Proxy::receive(const Message& message, std::string_view data) {
  origin_.note_applied(message.from, message.applied);
  if (message.kind == Message::receipt) return;
  if (message.kind == Message::answer) return origin_.take_answer(message, data);
  const auto now = LinkCheck::Clock::now();
  if (!target_.has_work()) copies_due_ = now + kTimeToCopy;
  if (message.opcode != abi::Opcode::update) {
    receipts_due_.reset();
  } else if (!receipts_due_) {
    receipts_due_ = now + kTimeToReact;
  }
  if (message.opcode == abi::Opcode::arrive) {
    setup_.meetings.hear(message);
    return target_.confirm(message);
  }
  if (abi::is_direct(message.opcode)) {
    target_.finish();  // the origin's earlier requests take effect first
    return setup_.direct.start(message, data);
  }
  if (message.opcode != abi::Opcode::deposit) return target_.start(message, data);
  origin_.keep_parcel(message.offset, data);
  Message count = message;
  count.opcode = abi::Opcode::store;
  count.bytes = sizeof count.value;
  target_.start(count, "");
}

bool Proxy::turn() {
  bool busy = origin_.send_posted();
  const bool was_idle = !target_.has_work();
  for (int arrivals = 0; arrivals < kBatch && messages_.progress(); ++arrivals) {
    busy = true;
    // A lone message need not wait for the next poll, which over TCP is a system call.
    if (was_idle && arrivals == 0) copies_.submit_words();
  }
  busy |= setup_.meetings.advance(meeting_actions_);
  busy |= setup_.direct.finish(messages_);
  busy |= origin_.retire();
  if (const std::optional<abi::Position> room = origin_.take_new_room())
    target_.store_now(offsetof(abi::AreaHead, ring_room), bootstrap::bytes_of(abi::RingRoom{*room, *room}));
  return reply() || busy;
}

bool Proxy::reply() {
  const bool has_work = target_.has_work() || messages_.owes_receipts();
  const auto now = LinkCheck::Clock::now();
  now < copies_due_ ? target_.try_finish() : target_.finish();
  if (!has_work || (receipts_due_ && now >= *receipts_due_)) receipts_due_.reset();
  if (!receipts_due_) messages_.send_receipts();
  return has_work;
}

void Proxy::serve() {
  copies_.adopt();
  const std::string cpus = setup_.topology.cpus_for_proxy(setup_.gpu);
  if (setup_.topology.bind_this_thread(cpus))
    log::info("the network proxy runs " + setup_.engine.name() + " on CPUs " + cpus);

  auto last_work = LinkCheck::Clock::now();
  auto crowded_until = last_work;
  while (!stopping_) {
    while (pauses_wanted_ != 0) std::this_thread::yield();
    const std::lock_guard lock(working_);
    const bool busy = turn();
    const auto now = LinkCheck::Clock::now();
    link_check_.run(now, origin_, setup_.engine);
    const auto idle = std::chrono::duration_cast<std::chrono::microseconds>(now - last_work);
    if (busy) {
      last_work = now;
    } else if (idle < kSpinFor && now >= crowded_until) {
      if (idle < kRoundTrip) continue;
      std::this_thread::yield();
      if (const auto back = LinkCheck::Clock::now(); back - now > kLongYield)
        crowded_until = back + kCrowdedFor;
    } else {
      setup_.engine.wait(std::clamp(idle / kNapsPerIdleTime, kShortestNap, kLongestNap));
    }
  }
}

}  // namespace heddle::runtime::network
