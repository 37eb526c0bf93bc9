// heddle-info: what this machine offers and why not the rest, and the settings in effect.
#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "host/commands/route_status.hpp"
#include "runtime/cuda/capabilities.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/topology.hpp"
#include "runtime/settings/settings.hpp"

namespace heddle {
namespace {

using runtime::Topology;

Topology load_topology(const std::string& xml_file) {
  if (xml_file.empty()) return Topology::of_this_machine();
  const std::ifstream file(xml_file);
  if (!file) throw_errno("opening " + xml_file);
  std::ostringstream xml;
  xml << file.rdbuf();
  return Topology::from_xml(xml.str());
}

void print_binding(const Topology& topology, int pes, std::vector<std::string> gpus) {
  if (gpus.empty()) {
    for (int gpu = 0; gpu < runtime::visible_gpus(); ++gpu) gpus.push_back(runtime::bus_id_of(gpu));
  }
  std::vector<std::string> gpu_of_pe(static_cast<size_t>(pes));
  for (size_t pe = 0; pe < gpu_of_pe.size(); ++pe) gpu_of_pe[pe] = gpus[pe % gpus.size()];
  for (const std::string& cpus : topology.binding_plan(gpu_of_pe)) fmt::print("{}\n", cpus);
}

/// Returns the lines about its routes, which it prints only if they differ from those before.
std::string print_gpu(const Topology& topology, int ordinal, const std::string& routes_before) {
  const runtime::Capabilities gpu = runtime::probe_gpu(ordinal);
  fmt::print("\nGPU {}: {}, sm_{}, {} multiprocessors, {:.1f} GiB{}\n  at {}, near CPUs {}\n", ordinal,
             gpu.name, gpu.architecture, gpu.multiprocessors, static_cast<double>(gpu.memory) / (1 << 30),
             gpu.mps ? ", under MPS" : "", gpu.bus_id, topology.cpus_near(gpu.bus_id));
  std::string routes;
  for (const RouteStatus& route : route_statuses(gpu)) {
    routes += fmt::format("  {:<9} {:<4} {}\n", route.route, route.available ? "yes" : "no", route.reason);
  }
  fmt::print("{}", routes == routes_before ? "  routes as above\n" : routes);
  return routes;
}

/// A machine without a usable GPU is a finding, not a failure.
void print_machine(const Topology& topology) {
  const Topology::Summary host = topology.summary();
  fmt::print("Host: {} packages, {} NUMA nodes, {} cores, {} threads\n", host.packages, host.numa_nodes,
             host.cores, host.threads);
  int gpus = 0;
  try {
    gpus = runtime::visible_gpus();
    fmt::print("Driver: CUDA {}\n", runtime::name_cuda_version(runtime::driver().version));
  } catch (const Error& error) {
    fmt::print("No GPU: {}\n", error.what());
  }
  std::string routes;
  for (int gpu = 0; gpu < gpus; ++gpu) {
    try {
      routes = print_gpu(topology, gpu, routes);
    } catch (const Error& error) {
      fmt::print("\nGPU {} cannot be used: {}\n", gpu, error.what());
    }
  }
}

void print_settings(bool explained) {
  const runtime::Configuration configuration = runtime::process_configuration();
  const std::vector<runtime::SettingHelp> defaults = runtime::describe_settings(runtime::read_settings({}));
  const std::vector<runtime::SettingHelp> settings =
      runtime::describe_settings(runtime::read_settings(configuration));
  fmt::print("\nSettings{}\n", explained ? "" : " (--settings explains them)");
  for (size_t i = 0; i < settings.size(); ++i) {
    const runtime::SettingHelp& setting = settings[i];
    const bool changed = setting.value != defaults[i].value;
    fmt::print("  {}={}{}\n", setting.name, setting.value,
               changed ? "  (default: " + defaults[i].value + ")" : "");
    if (explained) fmt::print("      {}\n      Takes {}.\n", setting.meaning, setting.takes);
  }
  for (const std::string& warning : runtime::remarks_on_settings(configuration))
    fmt::print("  Warning: {}\n", warning);
}

int run(int argc, char** argv) {
  bool only_version = false;
  bool only_settings = false;
  bool all = false;
  int pes = 0;
  std::string xml_file;
  std::vector<std::string> gpus;
  CLI::App app("Shows what this machine offers to Heddle, and the settings in effect.", "heddle-info");
  app.add_flag("-n,--version", only_version, "only the version");
  app.add_flag("-e,--settings", only_settings, "only the settings, with what each means");
  app.add_flag("-a,--all", all, "the machine, and the settings with what each means");
  CLI::Option* binding =
      app.add_option("--binding", pes, "only the CPUs that heddle-run gives each of so many PEs")
          ->check(CLI::Range(1, abi::kMaxPes));
  app.add_option("--topology", xml_file, "an hwloc XML file to use in place of this machine");
  app.add_option("--gpus", gpus, "PCI bus ids to use in place of the visible GPUs")
      ->delimiter(',')
      ->needs(binding);
  CLI11_PARSE(app, argc, argv);

  if (pes != 0) {
    Topology topology = load_topology(xml_file);
    if (xml_file.empty()) topology.keep_only(runtime::cpus_of_this_thread());
    print_binding(topology, pes, gpus);
    return 0;
  }
  fmt::print("Heddle {}, built for {}\n", HEDDLE_VERSION, HEDDLE_BUILT_FOR);
  if (only_version) return 0;
  if (!only_settings) print_machine(load_topology(xml_file));
  print_settings(only_settings || all);
  return 0;
}

}  // namespace
}  // namespace heddle

int main(int argc, char** argv) {
  try {
    return heddle::run(argc, argv);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "heddle-info: %s\n", error.what());
    return 1;
  }
}
