// Watches the waits of init that the launcher carries out: those have no deadline, and cannot tell who is
// missing.
#pragma once

#include <chrono>
#include <future>
#include <thread>

namespace heddle::bootstrap {

/// Warns if it lives for `report_after`, and ends the process at `limit`. Zero means never.
class Watchdog {
 public:
  Watchdog(std::chrono::milliseconds report_after, std::chrono::milliseconds limit);
  ~Watchdog();

 private:
  std::promise<void> done_;
  std::thread thread_;
};

}  // namespace heddle::bootstrap
