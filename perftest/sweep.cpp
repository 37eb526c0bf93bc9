#include "perftest/sweep.hpp"

#include <fmt/core.h>
#include <nvshmem_host.h>

#include <chrono>
#include <heddle/host.hpp>
#include <set>

#include "base/error.hpp"
#include "perftest/bench.hpp"
#include "perftest/modules.hpp"
#include "perftest/results/comparison.hpp"
#include "perftest/results/report.hpp"
#include "perftest/results/tuning.hpp"
#include "perftest/scale.hpp"
#include "perftest/validation/topology.hpp"
#include "runtime/cuda/capabilities.hpp"
#include "runtime/settings/settings.hpp"

namespace heddle::perftest {
namespace {

using Clock = std::chrono::steady_clock;
using File = Owned<FILE*, fclose>;

constexpr uint32_t kUsualStaging = 32 << 10;
constexpr int kCallsOfACheck = 3;
constexpr std::chrono::seconds kProgressInterval{5};

/// Routes and algorithms are settings, so each choice of them takes an init of its own.
struct Pass {
  std::string route;  ///< empty: as the environment says
  std::string algorithm;
  std::vector<Case> cases;
};

/// Within an init. A team across domains runs its collectives on the network, whichever route is forced.
bool gives_way_to_network(const std::string& route) {
  const int reached =
      std::max(nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED), nvshmem_team_n_pes(NVSHMEM_TEAM_CFT_SHARED));
  return route != "auto" && route != "network" && reached < nvshmem_n_pes();
}

class Sweeper {
 public:
  explicit Sweeper(const Options& options) : options_(options), compared_(options.compared) {
    choose_gpu();
    if (options.root >= machine_.pes) {
      throw std::invalid_argument(
          fmt::format("--root is {}, but there are {} PEs", options.root, machine_.pes));
    }
    std::erase_if(compared_, [](const Case& row) { return row.bytes() > kScale.compared; });
    if (pe_ != 0) return;
    // Opened first, so that a wrong path does not cost a whole sweep.
    csv_ = open(options.csv);
    json_ = open(options.json);
    const bool data_on_stdout = options.csv == "" || options.json == "";
    notes_ = data_on_stdout || options.mode == Mode::tune ? stderr : stdout;
    shows_rows_ = !data_on_stdout && options.mode == Mode::sweep;
  }

  int run() {
    note(fmt::format("{} PEs on {}{}", machine_.pes, machine_.device,
                     kEmulated ? ". Emulated: these times say nothing about a GPU" : ""));
    if (options_.mode == Mode::validate) describe_machine();
    const std::vector<Pass> passes = plan();
    for (const Pass& pass : passes) total_rows_ += rows_in(pass);
    for (const Pass& pass : passes) run(pass);
    if (!times_.empty()) {
      note("Microseconds a call, for floats. A * marks a call that had to take another route.");
      show(comparison_table(times_));
    }

    if (pe_ == 0) {
      write(options_.csv, csv_, to_csv(machine_, results_));
      write(options_.json, json_, to_json(machine_, results_));
    }
    if (results_.empty()) fail("no row could be run");
    if (failed_) return 1;
    note(fmt::format("All {} rows were checked and are right.", results_.size()));
    if (options_.mode == Mode::tune && pe_ == 0) fmt::print("{}", tuned_settings(results_, machine_.pes));
    return 0;
  }

 private:
  /// In a job of its own: with the GPU known, each later init can say at once whether its route exists.
  void choose_gpu() {
    nvshmem_init();
    pe_ = nvshmem_my_pe();
    machine_.pes = nvshmem_n_pes();
    const int local_pe = nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE);
    nvshmem_finalize();
    int gpus = 0;
    check(cudaGetDeviceCount(&gpus), "looking for a GPU (the emulator preset needs none)");
    gpu_ = local_pe % gpus;
    check(cudaSetDevice(gpu_), "choosing the GPU");
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, gpu_), "asking for the GPU's name");
    machine_.device = properties.name;
  }

  void describe_machine() const {
    show(describe_software());
    setenv("HEDDLE_ROUTE", "auto", 1);
    const host::Session session;
    show(describe_topology(gpu_));
  }

  [[nodiscard]] size_t rows_in(const Pass& pass) const { return pass.cases.size() + compared_.size(); }

  [[nodiscard]] std::vector<Pass> plan() const {
    std::vector<std::string> routes = options_.routes;
    if (options_.every_route) routes.assign(kRouteNames.begin(), kRouteNames.end());
    if (options_.mode == Mode::validate && options_.every_route) routes.insert(routes.begin(), "auto");
    if (routes.empty()) routes.emplace_back();
    std::vector<std::string> algorithms = options_.algorithms;
    if (algorithms.empty()) algorithms.emplace_back();
    std::vector<Case> cases = options_.cases;
    std::vector<Case> stream_cases = cases;
    if (options_.mode == Mode::tune) {
      std::erase_if(cases, [](const Case& row) { return row.scope == Scope::stream; });
      std::erase_if(stream_cases, [](const Case& row) { return row.scope != Scope::stream; });
    }

    std::vector<Pass> passes;
    for (const std::string& route : routes) {
      for (const std::string& algorithm : algorithms) {
        passes.push_back({route, algorithm, cases});
        // All else would go direct once more.
        if (options_.mode == Mode::tune && algorithm == "pull") {
          std::erase_if(passes.back().cases, [](const Case& row) {
            return row.scope != Scope::graph || row.operation != Operation::reduce;
          });
        }
      }
    }
    if (options_.mode == Mode::tune && machine_.pes > 1 && runtime::probe_gpu(gpu_).no_endpoints.empty()) {
      setenv("HEDDLE_FABRIC_THRESHOLD", "1G", 1);
      for (const char* route : {"auto", "fabric"}) passes.push_back({route, "auto", stream_cases});
    }
    return passes;
  }

  [[nodiscard]] uint32_t staging_bytes() const {
    using runtime::RouteChoice;
    const RouteChoice route = runtime::read_settings(runtime::process_configuration()).route;
    const bool needs_some = route == RouteChoice::fabric || route == RouteChoice::bulk;
    return options_.staging == 0 && needs_some ? kUsualStaging : options_.staging;
  }

  void run(const Pass& pass) {
    if (!pass.route.empty()) setenv("HEDDLE_ROUTE", pass.route.c_str(), 1);
    if (!pass.algorithm.empty()) setenv("HEDDLE_ALGORITHM", pass.algorithm.c_str(), 1);
    const uint32_t staging = staging_bytes();
    prepare_kernels(pass.cases, staging != 0);
    std::optional<host::Session> session;
    try {
      session.emplace();
    } catch (const host::Exception& refusal) {
      return pass_over(pass, refusal);
    }
    if (options_.mode == Mode::validate && options_.every_route && gives_way_to_network(pass.route)) {
      total_rows_ -= rows_in(pass);
      return note(fmt::format(
          "Route {}: skipped, since the job spans several NVLink domains. Validate one by itself.",
          pass.route));
    }
    Bench bench(options_, staging);
    if (options_.mode != Mode::validate) return measure(bench, pass.cases, options_.iterations);

    const size_t first = results_.size();
    measure(bench, pass.cases, options_.iterations != 0 ? options_.iterations : kCallsOfACheck);
    measure(bench, compared_, options_.iterations);
    times_.push_back({pass.route, pass.algorithm, {results_.end() - std::ssize(compared_), results_.end()}});
    judge(pass, first);
  }

  void pass_over(const Pass& pass, const host::Exception& refusal) {
    total_rows_ -= rows_in(pass);
    std::string_view why = refusal.what();
    why.remove_prefix(why.find(' ') + 1);  // the name of the call
    if (why.ends_with('.')) why.remove_suffix(1);
    if (refusal.status() != NVSHMEMX_ERROR_NOT_SUPPORTED || !options_.every_route)
      return fail(fmt::format("init failed: {}", why));
    note(fmt::format("Route {}: skipped, since this job does not have it.", pass.route));
    if (options_.mode == Mode::validate) note(fmt::format("  Init said: {}.", why));
  }

  void measure(Bench& bench, const std::vector<Case>& cases, int calls) {
    std::set<Scope> introduced;
    for (const Case& row : cases) {
      if (introduced.insert(row.scope).second) introduce(row.scope, bench.limits(row.scope));
      const Result& result = results_.emplace_back(bench.measure(row, calls));
      failed_ = failed_ || result.wrong != 0;
      if (shows_rows_ || result.wrong != 0) show(table_row(machine_, result));
      if (Clock::now() > next_progress_ && pe_ == 0) {
        fmt::print(stderr, "# {} of {} rows done\n", results_.size(), total_rows_);
        next_progress_ = Clock::now() + kProgressInterval;
      }
    }
  }

  void introduce(Scope scope, const Limits& limits) const {
    if (!shows_rows_) return;
    if (limits.copy != 0) {
      note(fmt::format("Limits at {} scope: flag round trip {:.2f} us, copy to a peer {:.2f} GB/s{}",
                       name(scope), limits.round_trip, limits.copy,
                       on_stream(scope) ? fmt::format(", empty kernel {:.2f} us", limits.launch) : ""));
    }
    show(table_header());
  }

  /// A route passes only if collectives really ran on it.
  void judge(const Pass& pass, size_t first) {
    size_t on_route = 0;
    size_t wrong = 0;
    for (size_t i = first; i < results_.size(); ++i) {
      const Result& result = results_[i];
      on_route += result.algorithm && (pass.route == "auto" || name(result.route) == pass.route) ? 1 : 0;
      wrong += result.wrong != 0 ? 1 : 0;
    }
    const bool passed = wrong == 0 && on_route != 0;
    failed_ = failed_ || !passed;
    note(fmt::format("Route {}: {}. {} rows, {} wrong; {} collectives ran on this route.", pass.route,
                     passed ? "passed" : "FAILED", results_.size() - first, wrong, on_route));
  }

  void show(const std::string& text) const {
    if (pe_ != 0) return;
    fmt::print(notes_, "{}", text);
    std::fflush(notes_);
  }
  void note(const std::string& text) const { show("# " + text + "\n"); }
  void fail(const std::string& why) {
    if (pe_ == 0 && !failed_) fmt::print(stderr, "heddle-perftest: {}.\n", why);
    failed_ = true;
  }

  static File open(const std::optional<std::string>& path) {
    if (!path || path->empty()) return nullptr;
    File file(std::fopen(path->c_str(), "we"));
    if (!file) throw_errno("opening " + *path);
    return file;
  }
  static void write(const std::optional<std::string>& path, const File& file, const std::string& text) {
    FILE* to = file ? file.get() : stdout;
    if (path && (std::fputs(text.c_str(), to) < 0 || std::fflush(to) != 0)) throw_errno("writing " + *path);
  }

  const Options& options_;
  std::vector<Case> compared_;
  Machine machine_{.device = "", .emulated = kEmulated};
  int pe_ = 0;
  int gpu_ = 0;
  File csv_;
  File json_;
  FILE* notes_ = stdout;
  bool shows_rows_ = false;
  bool failed_ = false;
  std::vector<Result> results_;
  std::vector<RouteTimes> times_;
  size_t total_rows_ = 0;
  Clock::time_point next_progress_ = Clock::now() + kProgressInterval;
};

}  // namespace

int run_sweep(const Options& options) { return Sweeper(options).run(); }

}  // namespace heddle::perftest
