#include "perftest/validation/topology.hpp"

#include <fmt/core.h>
#include <nvshmem_host.h>

#include <heddle/host.hpp>
#include <map>

#include "base/log.hpp"
#include "perftest/cuda_objects.hpp"
#include "runtime/cuda/capabilities.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/settings/settings.hpp"

namespace heddle::perftest {
namespace {

/// Room for six of the driver's refusals, each with its remedy.
constexpr size_t kMostTextBytes = 4096;

/// Each PE's text, on PE 0. By puts, since the collectives are yet to be checked.
std::vector<std::string> gather_texts(std::string text) {
  const auto pes = static_cast<size_t>(nvshmem_n_pes());
  const host::Buffer<char> all(pes * kMostTextBytes);
  text.resize(kMostTextBytes - 1);
  char* const mine = all.data() + nvshmem_my_pe() * kMostTextBytes;
  check(cudaMemcpy(mine, text.data(), text.size(), cudaMemcpyDefault), "copying");
  if (nvshmem_my_pe() != 0) nvshmem_putmem(mine, mine, text.size(), 0);
  nvshmem_barrier_all();
  if (nvshmem_my_pe() != 0) return {};

  std::vector<char> bytes(all.size());
  check(cudaMemcpy(bytes.data(), all.data(), bytes.size(), cudaMemcpyDefault), "copying");
  std::vector<std::string> texts(pes);
  for (size_t pe = 0; pe < pes; ++pe) texts[pe] = &bytes[pe * kMostTextBytes];
  return texts;
}

/// Hosts are not named, since the report is meant to be passed on.
std::string group_of(nvshmem_team_t team) {
  const int size = nvshmem_team_n_pes(team);
  if (size <= 0) return "-";
  return fmt::format("{} from {}", size, nvshmem_team_translate_pe(team, 0, NVSHMEM_TEAM_WORLD));
}

std::string placement_line(const std::array<std::string, 7>& cells) {
  return fmt::format("{:>4}  {:<12} {:<12} {:<12} {:<12} {:<16} {}\n", cells[0], cells[1], cells[2], cells[3],
                     cells[4], cells[5], cells[6]);
}

std::string placement_of_this_pe(const runtime::Capabilities& gpu) {
  return placement_line({std::to_string(nvshmem_my_pe()), group_of(NVSHMEMX_TEAM_NODE),
                         group_of(NVSHMEM_TEAM_SHARED), group_of(NVSHMEM_TEAM_MC_SHARED),
                         group_of(NVSHMEM_TEAM_CFT_SHARED), gpu.bus_id,
                         fmt::format("{}, sm_{}, {} multiprocessors{}", gpu.name, gpu.architecture,
                                     gpu.multiprocessors, gpu.mps ? ", under MPS" : "")});
}

std::string features_of(const runtime::Capabilities& gpu) {
  std::string text;
  for (const auto& [feature, why_not] : {std::pair{"file descriptors", gpu.no_descriptors},
                                         {"fabric handles", gpu.no_fabric_handles},
                                         {"multicast", gpu.no_multicast},
                                         {"endpoints", gpu.no_endpoints},
                                         {"multicast endpoints", gpu.no_multicast_endpoints},
                                         {"bulk engine", gpu.no_bulk}}) {
    text += fmt::format("  {:<20} {}\n", feature, why_not.empty() ? "yes" : "no: " + why_not);
  }
  return text;
}

}  // namespace

std::string describe_software() {
  std::string text = fmt::format("# Heddle {}, built with CUDA {}, on a driver for CUDA {}\n", HEDDLE_VERSION,
                                 runtime::name_cuda_version(CUDA_VERSION),
                                 runtime::name_cuda_version(runtime::driver().version));
  const auto defaults = runtime::describe_settings(runtime::read_settings({}));
  const auto settings = runtime::describe_settings(runtime::read_settings(runtime::process_configuration()));
  for (size_t i = 0; i < settings.size(); ++i) {
    if (settings[i].value != defaults[i].value)
      text += fmt::format("# {}={}\n", settings[i].name, settings[i].value);
  }
  return text;
}

std::string describe_topology(int gpu) {
  const runtime::Capabilities mine = runtime::probe_gpu(gpu);
  const std::vector<std::string> placements = gather_texts(placement_of_this_pe(mine));
  const std::vector<std::string> features = gather_texts(features_of(mine));
  if (placements.empty()) return {};

  std::string text =
      "# The PEs with which each shares a node, an NVLink domain, multicast and endpoints: how "
      "many, from which PE\n" +
      placement_line({"PE", "node", "domain", "multicast", "endpoints", "bus id", "GPU"});
  std::map<std::string, std::vector<int>> pes_with;
  for (int pe = 0; pe < std::ssize(placements); ++pe) {
    text += placements[pe];
    pes_with[features[pe]].push_back(pe);
  }
  for (const auto& [offer, pes] : pes_with)
    text += fmt::format("# What the GPU offers to {}\n{}", log::name_pes(pes), offer);
  return text;
}

}  // namespace heddle::perftest
