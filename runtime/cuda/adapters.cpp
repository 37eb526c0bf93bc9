// Which RDMA adapter serves which GPU.
#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "base/quantities.hpp"
#include "runtime/cuda/topology.hpp"

namespace heddle::runtime {
namespace {

struct Port {
  std::string name;
  hwloc_obj_t card;
  bool infiniband;
  int gpus_served = 0;
};

/// Those of `devices` that are ports of RDMA adapters on the PCI bus.
std::vector<Port> rdma_ports(hwloc_topology_t topology, const std::vector<std::string>& devices) {
  std::vector<Port> ports;
  for (hwloc_obj_t adapter = nullptr; (adapter = hwloc_get_next_osdev(topology, adapter)) != nullptr;) {
    if (adapter->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || adapter->name == nullptr ||
        adapter->parent->type != HWLOC_OBJ_PCI_DEVICE)
      continue;
    for (const std::string& device : devices) {
      const size_t colon = device.find(':');
      if (device.substr(0, colon) != adapter->name) continue;
      // Only InfiniBand has subnet managers, which give a port its local id.
      const std::string key = "Port" + device.substr(colon + 1) + "LID";
      const char* local_id = hwloc_obj_get_info_by_name(adapter, key.c_str());
      ports.push_back(
          {device, adapter->parent, local_id != nullptr && std::strtoul(local_id, nullptr, 0) != 0});
    }
  }
  return ports;
}

bool is_gpu(hwloc_obj_t device) {
  constexpr unsigned kDisplayClass = 0x03;
  constexpr unsigned kNvidia = 0x10de;
  return device->attr->pcidev.class_id >> 8 == kDisplayClass && device->attr->pcidev.vendor_id == kNvidia;
}

/// How many levels above `gpu` its way to `card` turns down again. hwloc's search for a common ancestor goes
/// by depths, which PCI objects do not have.
int distance(hwloc_obj_t gpu, hwloc_obj_t card) {
  int levels = 0;
  for (hwloc_obj_t turn = gpu; turn != nullptr; turn = turn->parent, ++levels) {
    for (hwloc_obj_t above = card; above != nullptr; above = above->parent) {
      if (above == turn) return levels;
    }
  }
  return levels;
}

/// The kind of network comes first, since PEs on different kinds would have only TCP between them.
Port& best_port(std::vector<Port>& ports, hwloc_obj_t gpu) {
  return *std::ranges::min_element(ports, {}, [&](const Port& port) {
    return std::tuple(!port.infiniband, distance(gpu, port.card), -port.card->attr->pcidev.linkspeed,
                      port.gpus_served);
  });
}

}  // namespace

// All of the machine's GPUs choose in turn, so that the PEs spread out without a word between them.
std::vector<std::string> Topology::network_devices_for(const std::string& gpu,
                                                       std::vector<std::string> devices) const {
  hwloc_topology_t topology = topology_.get();
  const hwloc_obj* const own = hwloc_get_pcidev_by_busidstring(topology, normalised(gpu).c_str());
  std::vector<Port> ports = rdma_ports(topology, devices);
  if (ports.empty()) return devices;
  for (hwloc_obj_t next = nullptr; (next = hwloc_get_next_pcidev(topology, next)) != nullptr;) {
    if (!is_gpu(next)) continue;
    Port& best = best_port(ports, next);
    ++best.gpus_served;
    if (next != own) continue;
    for (const Port& port : ports) {
      if (&port != &best) std::erase(devices, port.name);
    }
  }
  return devices;
}

}  // namespace heddle::runtime
