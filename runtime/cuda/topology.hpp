// Where CPUs, GPUs and NICs lie in the machine, from hwloc.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

struct hwloc_topology;

namespace heddle::runtime {

/// CPU sets are lists of OS indices, such as "0-15,32-47"; devices are PCI bus ids, such as "0000:1b:00.0".
class Topology {
 public:
  /// Limited to the CPUs that this process may use. Takes tens of milliseconds.
  static Topology of_this_machine();
  static Topology from_xml(const std::string& xml);
  /// Forgets all other CPUs. A device is then near the closest that remain.
  void keep_only(const std::string& cpus);

  struct Summary {
    int packages, numa_nodes, cores, threads;
  };
  [[nodiscard]] Summary summary() const;

  /// The CPUs next to a device; all of them if hwloc does not know it.
  [[nodiscard]] std::string cpus_near(const std::string& bus_id) const;

  /// A CPU set for each PE of this node, given each PE's GPU. PEs next to the same CPUs get disjoint
  /// whole cores while there are enough, and share all of them otherwise.
  [[nodiscard]] std::vector<std::string> binding_plan(const std::vector<std::string>& gpu_of_pe) const;

  /// The CPUs next to the GPU that are also next to a network adapter, or else all next to the GPU.
  [[nodiscard]] std::string cpus_for_proxy(const std::string& gpu) const;

  /// `devices` without the RDMA ports, such as "mlx5_0:1", but for the one that serves `gpu` best. All of
  /// them if hwloc does not know that GPU.
  [[nodiscard]] std::vector<std::string> network_devices_for(const std::string& gpu,
                                                             std::vector<std::string> devices) const;

  /// What to tell a PE that runs on `cpus`, none of which is next to its GPU; nothing if one is.
  [[nodiscard]] std::optional<std::string> far_gpu_warning(const std::string& gpu,
                                                           const std::string& cpus) const;

  /// Binds the calling thread, and so whatever it starts or executes. False if the system refuses.
  [[nodiscard]] bool bind_this_thread(const std::string& cpus) const;

 private:
  Topology();
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
};

/// The CPUs that the calling thread may run on.
std::string cpus_of_this_thread();

}  // namespace heddle::runtime
