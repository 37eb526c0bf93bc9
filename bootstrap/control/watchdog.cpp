#include "bootstrap/control/watchdog.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "base/process.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

void watch(const std::shared_future<void>& done, milliseconds report_after, milliseconds limit) {
  const auto start = std::chrono::steady_clock::now();
  const auto outlasts = [&](milliseconds time) {
    return time > 0ms && done.wait_until(start + time) == std::future_status::timeout;
  };
  const auto notice = [](milliseconds time) {
    return "nvshmem_init(): some PEs did not arrive within " + log::name_seconds(time) +
           ". They are slow or have exited, and the launcher does not say which. ";
  };
  if ((limit == 0ms || report_after < limit) && outlasts(report_after)) {
    log::warning(notice(report_after) +
                 "Look for the PEs that do not print this. Still waiting; HEDDLE_TIMEOUT sets a limit.");
  }
  if (!outlasts(limit)) return;
  log::error(notice(limit) + "Make the call on every PE, or raise HEDDLE_TIMEOUT.");
  ::_exit(1);
}

}  // namespace

Watchdog::Watchdog(milliseconds report_after, milliseconds limit)
    : thread_(start_service_thread(
          "heddle-watchdog", [=, done = done_.get_future().share()] { watch(done, report_after, limit); })) {}

Watchdog::~Watchdog() {
  done_.set_value();
  thread_.join();
}

}  // namespace heddle::bootstrap
