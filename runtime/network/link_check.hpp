// Tells a cut link from a slow peer.
//
// UCX may retransmit for minutes before it gives up. So a proxy that hears nothing from a PE asks over the
// control plane whether that PE's proxy is running. If it keeps saying yes, the link has failed. A PE that
// a debugger holds says nothing, and one whose whole host is cut off is the control plane's to report.
#pragma once

#include <atomic>

#include "bootstrap/control/control_plane.hpp"
#include "runtime/network/origin.hpp"

namespace heddle::runtime::network {

class LinkCheck {
 public:
  using Clock = std::chrono::steady_clock;

  explicit LinkCheck(bootstrap::ControlPlane& control);
  ~LinkCheck();
  LinkCheck(const LinkCheck&) = delete;
  LinkCheck& operator=(const LinkCheck&) = delete;

  /// For every turn of the proxy. Ends the job when a link has failed.
  void run(Clock::time_point now, const Origin& origin, const Engine& engine);

 private:
  [[noreturn]] void give_up(int pe, const std::string& cause);

  bootstrap::ControlPlane& control_;
  std::atomic<Clock::time_point> last_turn_{Clock::now()};
  std::atomic<int> suspect_{-1};
  std::atomic<int> times_running_{0};  ///< how often the suspect has said so
  Clock::time_point next_check_;
  std::optional<Origin::Debt> debt_;
  bool saw_failure_ = false;
};

}  // namespace heddle::runtime::network
