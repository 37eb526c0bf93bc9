// Where PEs run, and with whom they share a GPU or a domain.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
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

/// A host bridge, from `bus` on.
std::string bridge(const std::string& bus, const std::string& cards) {
  return "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" bridge_pci=\"0000:[" + bus + "-" + bus[0] +
         "f]\">\n" + cards + "</object>\n";
}
std::string card(const std::string& bus, const std::string& device_class) {
  return "<object type=\"PCIDev\" pci_busid=\"0000:" + bus + ":00.0\" pci_type=\"" + device_class +
         " [10de:2330] [10de:16c1] a1\"/>\n";
}
std::string gpu_card(const std::string& bus) { return card(bus, "0302"); }
std::string gpu(const std::string& bus) { return bridge(bus, gpu_card(bus)); }

Topology machine(const std::string& root) {
  return Topology::from_xml("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n" +
                            root + "</topology>\n");
}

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
             numa_group(2, "") + numa_group(3, bridge("c0", card("c0", "0207"))) + gpu("8a") + gpu("8b"));
  return machine(object("Machine", 0, 0xffff, 0xf, first + second));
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

/// A card with one RDMA port. A local id of 0 makes it Ethernet.
std::string adapter(const std::string& bus, const std::string& name, int local_id = 7, int speed = 32) {
  return "<object type=\"PCIDev\" pci_busid=\"0000:" + bus +
         ":00.0\" pci_type=\"0207 [15b3:1021] [15b3:0041] 00\" pci_link_speed=\"" + std::to_string(speed) +
         "\">\n<object type=\"OSDev\" name=\"" + name +
         "\" osdev_type=\"3\">\n<info name=\"Port1LID\" value=\"0x" + std::to_string(local_id) +
         "\"/>\n</object>\n</object>\n";
}

/// The devices of each of two NUMA nodes.
Topology with_devices(const std::string& first, const std::string& second = "") {
  return machine(object("Machine", 0, 0x0f0f, 0x3, numa_group(0, first) + numa_group(1, second)));
}

Lists devices_for(const Topology& topology, const std::string& bus, const Lists& offered) {
  return topology.network_devices_for("0000:" + bus + ":00.0", offered);
}

TEST(Adapters, TheClosestServesAndTcpStays) {
  const Topology topology = with_devices(
      bridge("10", gpu_card("10") + adapter("11", "a")) + bridge("20", adapter("20", "b")) + gpu("30"),
      bridge("40", adapter("40", "c")) + gpu("5A"));
  const Lists all{"c:1", "eth0", "b:1", "a:1", "lo"};
  EXPECT_EQ(devices_for(topology, "10", all), (Lists{"eth0", "a:1", "lo"}));
  EXPECT_EQ(devices_for(topology, "30", all), (Lists{"eth0", "b:1", "lo"})) << "the first GPU has taken a";
  EXPECT_EQ(devices_for(topology, "5A", all), (Lists{"c:1", "eth0", "lo"}));
  EXPECT_EQ(devices_for(topology, "10", {"c:1", "b:1"}), Lists{"b:1"}) << "only what is offered";
  EXPECT_EQ(devices_for(topology, "ff", all), all) << "a GPU that hwloc does not know";
  EXPECT_EQ(devices_for(topology, "10", {"eth0", "aa:1"}), (Lists{"eth0", "aa:1"}));
}

TEST(Adapters, InfinibandComesFirstAndSpeedSettlesATie) {
  const Topology mixed = with_devices(bridge("10", gpu_card("10") + adapter("11", "storage", 0)),
                                      bridge("40", adapter("40", "fabric")));
  EXPECT_EQ(devices_for(mixed, "10", {"storage:1", "fabric:1"}), Lists{"fabric:1"});
  const Topology tied =
      with_devices(bridge("10", gpu_card("10") + adapter("11", "slow", 0, 8) + adapter("12", "fast", 0)));
  EXPECT_EQ(devices_for(tied, "10", {"slow:1", "fast:1"}), Lists{"fast:1"});
}

TEST(Adapters, GpusSpreadEvenlyOverThoseOfTheirBridge) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the cases must repeat
  for (int trial = 0; trial < 20; ++trial) {
    std::string bridges;
    Lists offered;
    std::vector<std::pair<unsigned, unsigned>> counts;
    for (const std::string prefix : {"1", "2", "3"}) {
      const auto [gpus, adapters] = counts.emplace_back(1 + random() % 5, 1 + random() % 4);
      std::string cards;
      for (unsigned i = 0; i < gpus; ++i) cards += gpu_card(prefix + std::to_string(i));
      for (unsigned i = 5; i < 5 + adapters; ++i) {
        cards += adapter(prefix + std::to_string(i), prefix + std::to_string(i));
        offered.push_back(prefix + std::to_string(i) + ":1");
      }
      bridges += bridge(prefix + "0", cards);
    }
    const Topology topology = with_devices(bridges);
    for (size_t b = 0; b < counts.size(); ++b) {
      const auto [gpus, adapters] = counts[b];
      std::map<std::string, unsigned> served;
      for (unsigned i = 0; i < gpus; ++i) {
        std::ranges::shuffle(offered, random);
        const Lists kept = devices_for(topology, std::to_string(10 * (b + 1) + i), offered);
        ASSERT_EQ(kept.size(), 1U);
        EXPECT_EQ(kept[0].substr(0, 1), std::to_string(b + 1));
        EXPECT_LE(++served[kept[0]], (gpus + adapters - 1) / adapters);
      }
    }
  }
}

TEST(Spans, NeverOverlapAndWasteLittleAtAnyStride) {
  constexpr uint64_t kGrain = uint64_t{4} << 30;
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the cases must repeat
  for (int trial = 0; trial < 2000; ++trial) {
    const uint64_t span = 1 + random() % (uint64_t{4} << 40);
    const int stride = 1 + static_cast<int>(random() % 128);
    const bool regular = trial % 2 == 0;
    std::vector<int> pes{static_cast<int>(random() % 100)};
    for (uint64_t more = random() % 8; more > 0; --more)
      pes.push_back(pes.back() + (regular ? stride : 1 + static_cast<int>(random() % stride)));
    const uint64_t distance = least_pe_distance(pes, span);
    ASSERT_EQ(distance % kGrain, 0U);
    for (size_t i = 1; i < pes.size(); ++i) {
      const uint64_t apart = (pes[i] - pes[i - 1]) * distance;
      ASSERT_GE(apart, span);
      ASSERT_TRUE(!regular || apart < span + stride * kGrain);
    }
  }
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
