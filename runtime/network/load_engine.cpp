#include "runtime/network/load_engine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/plugin.hpp"

namespace heddle::runtime::network {
namespace {

/// UCX takes these signals over as it loads, SIGHUP for its log. They are the program's.
class KeptSignals {
 public:
  KeptSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], nullptr, &actions_[i]);
  }
  ~KeptSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], &actions_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals{SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV};
  std::array<struct sigaction, kSignals.size()> actions_{};
};

auto entry_point() {
  const KeptSignals kept;
  return reinterpret_cast<decltype(&heddle_open_engine_v3)>(
      load_plugin("ucx", "heddle_open_engine_v3", "UCX"));
}

}  // namespace

std::unique_ptr<Engine> open_engine(const Topology& topology, const std::string& gpu, RmaMemory memory) {
  return std::unique_ptr<Engine>(entry_point()(
      [&](std::vector<std::string> devices) {
        devices = topology.network_devices_for(gpu, std::move(devices));
        log::info(fmt::format("the network devices of this PE: {}", fmt::join(devices, ", ")));
        return devices;
      },
      memory));
}

std::string why_unavailable() try {
  entry_point();
  return {};
} catch (const Error& error) {
  return error.what();
}

}  // namespace heddle::runtime::network
