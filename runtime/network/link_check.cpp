#include "runtime/network/link_check.hpp"

#include <utility>

namespace heddle::runtime::network {
namespace {

using namespace std::chrono_literals;

constexpr uint16_t kIsProxyRunning = bootstrap::kNetworkTags;
constexpr uint16_t kProxyIsRunning = bootstrap::kNetworkTags + 1;
constexpr auto kPeriod = 1s;
constexpr int kSilentPeriods = 10;

}  // namespace

LinkCheck::LinkCheck(bootstrap::ControlPlane& control) : control_(control) {
  control.on_message(kIsProxyRunning, [this](int from, std::string_view) {
    if (Clock::now() - last_turn_.load() < kPeriod) control_.send(from, kProxyIsRunning, "");
  });
  control.on_message(kProxyIsRunning, [this](int from, std::string_view) {
    if (from == suspect_) ++times_running_;
  });
}

LinkCheck::~LinkCheck() {
  control_.on_message(kIsProxyRunning, nullptr);
  control_.on_message(kProxyIsRunning, nullptr);
}

void LinkCheck::run(Clock::time_point now, const Origin& origin, const Engine& engine) {
  last_turn_.store(now, std::memory_order_relaxed);
  if (now < next_check_) return;
  next_check_ = now + kPeriod;

  const std::optional<Origin::Debt> debt = origin.oldest_debt();
  if (!debt || debt != debt_) {
    debt_ = debt;
    suspect_ = debt ? debt->pe : -1;
    times_running_ = 0;
    saw_failure_ = false;
    return;
  }
  // A connection also fails when its PE exits. So the link is at fault only if the PE answers after that.
  for (const auto& [pe, cause] : engine.failures()) {
    if (pe != debt->pe) continue;
    if (!std::exchange(saw_failure_, true)) times_running_ = 0;
    if (times_running_ > 0) give_up(pe, engine.name() + " reports '" + cause + "'");
  }
  if (times_running_ >= kSilentPeriods) {
    give_up(debt->pe,
            "it is running, but has confirmed nothing for " + std::to_string(kSilentPeriods) + " s");
  }
  control_.send(debt->pe, kIsProxyRunning, "");
}

void LinkCheck::give_up(int pe, const std::string& cause) {
  control_.end_job(1, "the network link to PE " + std::to_string(pe) + " on " + control_.host_name(pe) +
                          " has failed: " + cause +
                          ". Check the network; UCX_NET_DEVICES chooses the adapter.");
}

}  // namespace heddle::runtime::network
