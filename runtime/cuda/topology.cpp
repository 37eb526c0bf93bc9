#include "runtime/cuda/topology.hpp"

#include <fmt/core.h>
#include <hwloc.h>
#include <sched.h>

#include <map>

#include "base/error.hpp"
#include "base/quantities.hpp"

namespace heddle::runtime {
namespace {

class CpuSet {
 public:
  CpuSet() : bits_(hwloc_bitmap_alloc(), hwloc_bitmap_free) {
    if (!bits_) throw std::bad_alloc();
  }
  explicit CpuSet(const std::string& list) : CpuSet() {
    if (hwloc_bitmap_list_sscanf(get(), list.c_str()) != 0) {
      throw Error(Status::invalid_value, fmt::format("\"{}\" is not a list of CPUs such as 0-3,8.", list));
    }
  }
  [[nodiscard]] hwloc_bitmap_t get() const { return bits_.get(); }

 private:
  std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> bits_;
};

std::string to_list(hwloc_const_bitmap_t cpus) {
  std::string list(hwloc_bitmap_list_snprintf(nullptr, 0, cpus), '\0');
  hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, cpus);
  return list;
}

void load(hwloc_topology_t topology) {
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (hwloc_topology_load(topology) != 0) throw_errno("reading the topology with hwloc");
}

/// The nearest CPUs to `device`, which may be null, among those in the topology.
hwloc_const_cpuset_t near(hwloc_topology_t topology, hwloc_obj_t device) {
  hwloc_obj_t above = device == nullptr ? nullptr : hwloc_get_non_io_ancestor_obj(topology, device);
  while (above != nullptr && hwloc_bitmap_iszero(above->cpuset) != 0) above = above->parent;
  return above == nullptr ? hwloc_topology_get_topology_cpuset(topology) : above->cpuset;
}

hwloc_const_cpuset_t near(hwloc_topology_t topology, const std::string& bus_id) {
  return near(topology, hwloc_get_pcidev_by_busidstring(topology, normalised(bus_id).c_str()));
}

/// Part `index` of `parts` runs of whole cores.
std::string share_of(hwloc_topology_t topology, const std::string& cpus, int index, int parts) {
  const CpuSet all(cpus);
  const int cores =
      static_cast<int>(hwloc_get_nbobjs_inside_cpuset_by_type(topology, all.get(), HWLOC_OBJ_CORE));
  if (cores < parts) return cpus;
  const CpuSet share;
  for (int core = cores * index / parts; core < cores * (index + 1) / parts; ++core) {
    hwloc_bitmap_or(share.get(), share.get(),
                    hwloc_get_obj_inside_cpuset_by_type(topology, all.get(), HWLOC_OBJ_CORE, core)->cpuset);
  }
  return to_list(share.get());
}

}  // namespace

Topology::Topology() : topology_(nullptr, hwloc_topology_destroy) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw_errno("hwloc_topology_init");
  topology_.reset(topology);
}

Topology Topology::of_this_machine() {
  Topology result;
  // These would start CUDA, OpenCL or X clients, and add nothing that the PCI tree lacks.
  for (const char* component : {"cuda", "nvml", "opencl", "gl", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(result.topology_.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                  component);
  }
  load(result.topology_.get());
  return result;
}

Topology Topology::from_xml(const std::string& xml) {
  Topology result;
  if (hwloc_topology_set_xmlbuffer(result.topology_.get(), xml.c_str(), static_cast<int>(xml.size() + 1)) !=
      0) {
    throw Error(Status::invalid_value, "the topology is not hwloc XML. Write one with lstopo --of xml.");
  }
  load(result.topology_.get());
  return result;
}

void Topology::keep_only(const std::string& cpus) {
  if (hwloc_topology_restrict(topology_.get(), CpuSet(cpus).get(), HWLOC_RESTRICT_FLAG_ADAPT_IO) != 0)
    throw_errno("keeping to CPUs " + cpus);
}

Topology::Summary Topology::summary() const {
  const auto count = [&](hwloc_obj_type_t type) { return hwloc_get_nbobjs_by_type(topology_.get(), type); };
  return {count(HWLOC_OBJ_PACKAGE), count(HWLOC_OBJ_NUMANODE), count(HWLOC_OBJ_CORE), count(HWLOC_OBJ_PU)};
}

std::string Topology::cpus_near(const std::string& bus_id) const {
  return to_list(near(topology_.get(), bus_id));
}

std::vector<std::string> Topology::binding_plan(const std::vector<std::string>& gpu_of_pe) const {
  std::map<std::string, std::vector<size_t>> neighbours;
  for (size_t pe = 0; pe < gpu_of_pe.size(); ++pe) neighbours[cpus_near(gpu_of_pe[pe])].push_back(pe);
  std::vector<std::string> plan(gpu_of_pe.size());
  for (const auto& [cpus, pes] : neighbours) {
    const int parts = static_cast<int>(pes.size());
    for (int i = 0; i < parts; ++i) plan[pes[i]] = share_of(topology_.get(), cpus, i, parts);
  }
  return plan;
}

std::string Topology::cpus_for_proxy(const std::string& gpu) const {
  constexpr unsigned kNetworkClass = 0x02;
  hwloc_topology_t topology = topology_.get();
  const CpuSet both;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(topology, device)) != nullptr;) {
    if (device->attr->pcidev.class_id >> 8 != kNetworkClass) continue;
    hwloc_bitmap_or(both.get(), both.get(), near(topology, device));
  }
  hwloc_bitmap_and(both.get(), both.get(), near(topology, gpu));
  return hwloc_bitmap_iszero(both.get()) != 0 ? cpus_near(gpu) : to_list(both.get());
}

std::optional<std::string> Topology::far_gpu_warning(const std::string& gpu, const std::string& cpus) const {
  if (hwloc_bitmap_intersects(CpuSet(cpus).get(), near(topology_.get(), gpu)) != 0) return {};
  return fmt::format(
      "this PE runs on CPUs {}, far from its GPU {}, which is next to CPUs {}; launches and host calls will "
      "be slower. Start it with heddle-run, or bind it to those CPUs.",
      cpus, gpu, cpus_near(gpu));
}

bool Topology::bind_this_thread(const std::string& cpus) const {
  return hwloc_set_cpubind(topology_.get(), CpuSet(cpus).get(), HWLOC_CPUBIND_THREAD) == 0;
}

std::string cpus_of_this_thread() {
  constexpr int kMostCpus = 8192;
  cpu_set_t allowed[kMostCpus / CPU_SETSIZE] = {};
  if (sched_getaffinity(0, sizeof allowed, allowed) != 0) throw_errno("sched_getaffinity");
  const CpuSet cpus;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof allowed, allowed)) hwloc_bitmap_set(cpus.get(), cpu);
  }
  return to_list(cpus.get());
}

}  // namespace heddle::runtime
