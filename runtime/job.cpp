#include "runtime/job.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/quantities.hpp"
#include "runtime/trace/trace.hpp"

namespace heddle::runtime {
namespace {

static_assert(bootstrap::kMaxPes == abi::kMaxPes);

std::chrono::milliseconds milliseconds(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

bootstrap::Options with_settings(bootstrap::Options options, const Settings& settings) {
  // The watcher's report says more than the control plane's, so it gets the time to come first.
  constexpr double kBackstopSeconds = 4;
  if (settings.timeout > 0) options.timeout = milliseconds(settings.timeout + kBackstopSeconds);
  // Processes often start seconds apart, which is no stall.
  constexpr double kStartSeconds = 10;
  if (settings.stall_report > 0)
    options.stall_report = milliseconds(std::max(settings.stall_report, kStartSeconds));
  if (options.launcher == bootstrap::LauncherKind::automatic) options.launcher = settings.launcher;
  options.sockets = socket_options(settings);
  return options;
}

/// Throws with the first line in which some PE's settings differ from PE 0's.
[[noreturn]] void name_difference(const HostCollective& world, const std::string& mine) {
  const auto all = world.gather_bytes([&] { return mine; });
  const auto first = split(all[0], '\n');
  for (size_t pe = 1; pe < all.size(); ++pe) {
    const auto lines = split(all[pe], '\n');
    for (size_t i = 0; i < std::min(lines.size(), first.size()); ++i) {
      if (lines[i] == first[i]) continue;
      world.fail(Status::symmetry,
                 fmt::format("PE 0 has {} but PE {} has {}. Give it the same value on all PEs; "
                             "mpirun needs -x to pass a variable to other nodes.",
                             first[i], pe, lines[i]));
    }
  }
  world.fail(Status::symmetry, "the PEs run different builds of Heddle. Use one on all nodes.");
}

}  // namespace

bootstrap::SocketOptions socket_options(const Settings& settings) {
  const char* const of_nccl = std::getenv("NCCL_SOCKET_IFNAME");
  return {settings.socket_interface,
          settings.socket_family,
          settings.rendezvous,
          settings.session_id,
          of_nccl != nullptr ? of_nccl : "",
          milliseconds(settings.longest_outage)};
}

Job::Job(Settings settings, const bootstrap::Options& options, diagnosis::HostActivity& host_activity)
    : settings_(std::move(settings)),
      host_activity_(host_activity),
      control_(with_settings(options, settings_)),
      watcher_(control_, host_activity,
               {milliseconds(settings_.stall_report), milliseconds(settings_.timeout)}),
      member_finder_(control_, milliseconds(settings_.stall_report), milliseconds(settings_.timeout)) {
  std::vector<int> pes_on_host(n_pes());
  std::vector<int> local_rank;
  for (int pe = 0; pe < n_pes(); ++pe) local_rank.push_back(pes_on_host[control_.host(pe)]++);
  for (int pe = 0; pe < n_pes(); ++pe) {
    world_.push_back(pe);
    if (control_.host(pe) == control_.host(my_pe())) node_.push_back(pe);
    if (local_rank[pe] == local_rank[my_pe()]) same_local_rank_.push_back(pe);
  }
}

Job::~Job() {
  if (trace_) control_.on_last_words({});
}

void Job::start_trace(const char* call) {
  if (settings_.trace_file.empty()) return;
  trace_ = std::make_unique<trace::Trace>(control_, world("nvshmem_init()"), settings_.trace_file,
                                          settings_.trace_events);
  trace_->recorder().enter_call(call);
  control_.on_last_words([this] { return trace_->finish_ending(watcher_.snapshot()); });
}

void Job::check_settings(const Configuration& configuration) {
  const HostCollective collective = world("nvshmem_init()");
  std::string shared;
  std::string listing = "settings:";
  for (const SettingHelp& setting : describe_settings(settings_)) {
    if (setting.must_agree) shared += fmt::format("{}={}\n", setting.name, setting.value);
    listing += fmt::format("\n  {}={}", setting.name, setting.value);
  }
  if (my_pe() == 0) {
    for (const std::string& remark : remarks_on_settings(configuration)) log::warning(remark);
    for (const auto& [name, seconds] :
         {std::pair{"HEDDLE_STALL_REPORT", settings_.stall_report}, {"HEDDLE_TIMEOUT", settings_.timeout}}) {
      if (seconds == 0 || milliseconds(seconds).count() >= abi::kQuietWaitMs) continue;
      log::warning(fmt::format("{} is {} ms, but acts as {} ms in kernels, which tell of no shorter wait.",
                               name, milliseconds(seconds).count(), abi::kQuietWaitMs));
    }
    if (settings_.print_settings) fmt::print(stderr, "heddle: {}\n", listing);
  }

  const auto digests = collective.gather<size_t>([&] { return std::hash<std::string>{}(shared); });
  for (const size_t digest : digests) {
    if (digest != digests[0]) name_difference(collective, shared);
  }
  const int listed = std::accumulate(settings_.domains.begin(), settings_.domains.end(), 0);
  if (listed != 0 && listed != n_pes()) {
    collective.fail(Status::invalid_value,
                    fmt::format("HEDDLE_DOMAINS adds up to {} PEs, but the job has {}. Make them equal.",
                                listed, n_pes()));
  }
}

const std::vector<int>* Job::launch_team(int handle) const {
  if (handle == kWorldTeam) return &world_;
  if (handle == kNodeTeam) return &node_;
  return handle == kSameLocalRankTeam ? &same_local_rank_ : nullptr;
}

void Job::note_fallback(const std::string& consequence, const SharedError& cause, bool expected_to_work) {
  const bool news = causes_told_.insert(cause.what()).second;
  if (!cause.speaks()) return;
  (expected_to_work && news ? log::warning : log::info)(fmt::format("{}: {}", consequence, cause.what()));
}

}  // namespace heddle::runtime
