// What starts a job serves for the exchange of addresses. After that, PEs talk over the control plane.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "bootstrap/options.hpp"
#include "bootstrap/transport/secret.hpp"

namespace heddle::bootstrap {

class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Every PE's block, joined in rank order. All blocks have the same size.
  virtual std::string allgather(std::string_view block) = 0;
  /// Called once the addresses are exchanged.
  virtual void exchange_done() {}
  /// Whether the launcher has died and left its tasks running. For any thread.
  [[nodiscard]] virtual bool gone() const { return false; }
  /// The process is about to exit with `status`, skipping the handlers of `atexit`.
  virtual void before_exit(int /*status*/) {}

  std::string_view name;
  int rank = 0;
  int size = 1;
  /// Goes into the job's secret, where others may overhear `allgather`.
  Secret key{};
};

/// Turns `automatic` into what the environment shows. Throws if it shows several tasks and no way to them.
[[nodiscard]] LauncherKind resolve(LauncherKind kind);
[[nodiscard]] std::unique_ptr<Launcher> open_launcher(const Options& options);

[[nodiscard]] std::unique_ptr<Launcher> open_pmi();
[[nodiscard]] std::unique_ptr<Launcher> open_unique_id(const Options& options);

}  // namespace heddle::bootstrap

/// The entry point of a launcher plug-in. The caller owns the result.
extern "C" __attribute__((visibility("default"))) heddle::bootstrap::Launcher* heddle_open_launcher_v1(
    const heddle::bootstrap::Options& options);
