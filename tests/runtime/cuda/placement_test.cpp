// Where PEs run, and with whom they share a GPU or a domain.
#include <gtest/gtest.h>

#include <sstream>

#include "base/error.hpp"
#include "runtime/cuda/topology.hpp"
#include "runtime/memory/address_space.hpp"

namespace heddle::runtime {
namespace {

using Lists = std::vector<std::string>;

std::string object(const char* type, int index, unsigned cpus, unsigned nodes, const std::string& inside) {
  std::ostringstream xml;
  xml << "<object type=\"" << type << "\" os_index=\"" << index << '"' << std::hex;
  for (const char* prefix : {"", "complete_"}) {
    xml << ' ' << prefix << "cpuset=\"0x" << cpus << "\" " << prefix << "nodeset=\"0x" << nodes << '"';
  }
  xml << ">\n" << inside << "</object>\n";
  return xml.str();
}

std::string pci_device(const std::string& bus, const std::string& device_class) {
  return "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" bridge_pci=\"0000:[" + bus + "-" + bus +
         "]\">\n<object type=\"PCIDev\" pci_busid=\"0000:" + bus + ":00.0\" pci_type=\"" + device_class +
         " [10de:2330] [10de:16c1] a1\"/>\n</object>\n";
}
std::string gpu(const std::string& bus) { return pci_device(bus, "0302"); }

/// NUMA node n has cores 2n and 2n + 1, and core c the threads c and c + 8.
std::string numa_group(int node, const std::string& devices) {
  const unsigned cpus = 0x303U << 2 * node;
  const unsigned nodes = 1U << node;
  std::string inside = object("NUMANode", node, cpus, nodes, "");
  for (const int core : {2 * node, 2 * node + 1}) {
    inside +=
        object("Core", core, 0x101U << core, nodes,
               object("PU", core, 1U << core, nodes, "") + object("PU", core + 8, 0x100U << core, nodes, ""));
  }
  return object("Group", node, cpus, nodes, inside + devices);
}

/// GPU 1a is on node 0. GPUs 8a and 8b hang off the second package, and the adapter is on its node 3.
Topology two_sockets() {
  const std::string first = object("Package", 0, 0x0f0f, 0x3, numa_group(0, gpu("1a")) + numa_group(1, ""));
  const std::string second =
      object("Package", 1, 0xf0f0, 0xc,
             numa_group(2, "") + numa_group(3, pci_device("c0", "0207")) + gpu("8a") + gpu("8b"));
  return Topology::from_xml("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n" +
                            object("Machine", 0, 0xffff, 0xf, first + second) + "</topology>\n");
}

const std::string kNearFirst = "0000:1A:00.0";  // in capitals, as CUDA spells it
const std::string kNearSecond = "0000:8a:00.0";
const std::string kAlsoNearSecond = "0000:8b:00.0";
const std::string kUnknown = "0000:ff:00.0";

TEST(Topology, CountsAndNeighbourhoods) {
  const Topology topology = two_sockets();
  const auto [packages, nodes, cores, threads] = topology.summary();
  EXPECT_EQ((std::vector{packages, nodes, cores, threads}), (std::vector{2, 4, 8, 16}));
  EXPECT_EQ(topology.cpus_near(kNearFirst), "0-1,8-9");
  EXPECT_EQ(topology.cpus_near(kNearSecond), "4-7,12-15");
  EXPECT_EQ(topology.cpus_near(kUnknown), "0-15");
  EXPECT_THROW(Topology::from_xml("<html/>"), Error);
}

TEST(Topology, APlanKeepsToTheAllowedCpus) {
  Topology topology = two_sockets();
  topology.keep_only("2,5-6,13");
  EXPECT_EQ(topology.binding_plan({kNearSecond, kNearFirst, kAlsoNearSecond}), (Lists{"5,13", "2", "6"}));
}

TEST(Topology, NeighboursGetDisjointWholeCoresWhileThereAreEnough) {
  const Topology topology = two_sockets();
  EXPECT_EQ(topology.binding_plan({kNearSecond, kNearFirst, kAlsoNearSecond}),
            (Lists{"4-5,12-13", "0-1,8-9", "6-7,14-15"}));
  EXPECT_EQ(topology.binding_plan(Lists(3, kNearSecond)), (Lists{"4,12", "5,13", "6-7,14-15"}));
  EXPECT_EQ(topology.binding_plan(Lists(3, kNearFirst)), Lists(3, "0-1,8-9"));
}

TEST(Topology, TheProxyGoesNextToGpuAndAdapter) {
  EXPECT_EQ(two_sockets().cpus_for_proxy(kNearSecond), "6-7,14-15");
  EXPECT_EQ(two_sockets().cpus_for_proxy(kNearFirst), "0-1,8-9");
}

TEST(Topology, OnlyAFarGpuDrawsAWarning) {
  const Topology topology = two_sockets();
  EXPECT_NE(topology.far_gpu_warning(kNearSecond, "0-3").value_or("").find("next to CPUs 4-7,12-15"),
            std::string::npos);
  EXPECT_FALSE(topology.far_gpu_warning(kNearSecond, "0-4"));
  EXPECT_FALSE(topology.far_gpu_warning(kUnknown, "0"));
}

TEST(Domains, HoldOnlyPesThatAllReachEachOther) {
  const auto domains = [](Lists rows) {
    for (std::string& row : rows) {
      for (char& c : row) c = static_cast<char>(c - '0');
    }
    return form_domains(rows);
  };
  EXPECT_EQ(domains({"1010", "0101", "1010", "0101"}), (std::vector{0, 1, 0, 1}));
  EXPECT_EQ(domains({"11", "01"}), (std::vector{0, 1})) << "one way is not enough";
  EXPECT_EQ(domains({"110", "111", "011"}), (std::vector{0, 0, 2})) << "nor is a chain";
}

TEST(StreamBlocks, LeaveRoomForASecondCollectiveOfEveryPe) {
  EXPECT_EQ(half_of_resident_threads(132, 0), 264 * 256U) << "alone, or taking turns";
  EXPECT_EQ(half_of_resident_threads(16, 100), 32 * 256U) << "eight disjoint shares";
  EXPECT_EQ(half_of_resident_threads(132, 400), 66 * 256U) << "four PEs that each see the whole GPU";
  EXPECT_EQ(half_of_resident_threads(2, 4800), 1 * 256U);
}

TEST(CollectiveLaunch, LeavesRoomWherePesRunOnOneGpuAtOnce) {
  EXPECT_EQ(resident_blocks(2, 132, {}), 264);
  EXPECT_EQ(resident_blocks(8, 32, {4, 100}), 128);
  EXPECT_EQ(resident_blocks(1, 32, {4, 100}), 32)
      << "a block that fills a multiprocessor shares it with none";
  EXPECT_EQ(resident_blocks(2, 132, {4, 400}), 33) << "four PEs that each see the whole GPU";
  EXPECT_EQ(resident_blocks(0, 32, {4, 100}), 0);
}

}  // namespace
}  // namespace heddle::runtime
