// Memory and multicast objects between two processes. The peer gets its handles on its standard input.
#include <dirent.h>
#include <unistd.h>

#include <cstdio>
#include <heddle_emulator/multimem_hooks.hpp>

#include "tests/machine/bench.hpp"

namespace heddle::test {
namespace {

using Sharing = Bench;

constexpr int kAllocations = 200;
constexpr uint32_t kGreeting = 0x600d;

int open_descriptors() {
  DIR* folder = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

class PeerProcess {
 public:
  explicit PeerProcess(const std::string& role)
      : input_(popen(("exec /proc/" + std::to_string(getpid()) + "/exe --peer " + role).c_str(), "w")) {}

  void send(Handle handle) {
    CUmemFabricHandle blob{};
    must(cuMemExportToShareableHandle(&blob, handle, kFabricHandle, 0));
    ASSERT_EQ(std::fwrite(&blob, sizeof blob, 1, input_), 1U);
    ASSERT_EQ(std::fflush(input_), 0);
  }
  int finish() { return pclose(input_); }

 private:
  FILE* input_;
};

class Peer : public Bench {
 public:
  int run(const std::string& role) {
    SetUp();
    const bool passed = role == "memory" ? write_to_all() : join_multicast();
    return passed ? 0 : 1;
  }

 private:
  void TestBody() override {}

  static Handle receive() {
    CUmemFabricHandle blob{};
    Handle handle = 0;
    if (std::fread(&blob, sizeof blob, 1, stdin) == 1)
      must(cuMemImportFromShareableHandle(&handle, &blob, kFabricHandle));
    return handle;
  }

  bool write_to_all() {
    const int before = open_descriptors();
    for (int i = 0; i < kAllocations; ++i) {
      const Handle handle = receive();
      char* memory = map(handle);
      memory[100] = static_cast<char>(i);
      must(cuMemUnmap(device_pointer(memory), kGranule));
      must(cuMemRelease(handle));
    }
    return open_descriptors() <= before + 1;
  }

  bool join_multicast() {
    const Handle object = receive();
    char* memory = zeroed(1);
    *reinterpret_cast<uint32_t*>(memory) = kGreeting;
    must(cuMulticastAddDevice(object, 1));
    must(cuMulticastBindAddr(object, 0, device_pointer(memory), kGranule, 0));
    const bool slot_is_shared = emulator::multicast_slots_in_use() == 1;
    receive();
    must(cuMulticastUnbind(object, 1, 0, kGranule));
    must(cuMemRelease(object));
    return slot_is_shared && *reinterpret_cast<uint32_t*>(memory) == kGreeting + 1;
  }
};

TEST_F(Sharing, APeerMapsManyAllocationsThroughOneDescriptor) {
  std::vector<char*> allocations;
  PeerProcess peer("memory");
  for (int i = 0; i < kAllocations; ++i) {
    const Handle handle = create(0);
    allocations.push_back(map(handle));
    peer.send(handle);
  }
  ASSERT_EQ(peer.finish(), 0);
  for (int i = 0; i < kAllocations; ++i) ASSERT_EQ(allocations[i][100], static_cast<char>(i));
}

TEST_F(Sharing, MulticastReachesMemoryThatWasNeverImported) {
  char* memory = zeroed(0);
  const CUmulticastObjectProp properties = multicast_of(2, kGranule);
  Handle object = 0;
  must(cuMulticastCreate(&object, &properties));
  afterwards([=] { return cuMemRelease(object); });
  PeerProcess peer("multicast");
  peer.send(object);
  must(cuMulticastAddDevice(object, 0));
  char* multicast = map(object);
  while (emulator::multicast_slots_in_use() != 1) usleep(1000);  // the peer is binding
  must(cuMulticastBindAddr(object, 0, device_pointer(memory), kGranule, 0));
  afterwards([=] { return cuMulticastUnbind(object, 0, 0, kGranule); });

  const auto increment = [&](Lane) {
    using namespace emulator;
    uint32_t sum = 0;
    multimem_load_reduce(&sum, multicast, 4, Element::u32, Reduction::add, Accumulate::element, Order::weak);
    ++sum;
    multimem_store(multicast, &sum, 4, Element::u32, Order::weak);
  };
  // The kernel faults until the peer's bind is complete.
  for (int tries = 0; tries < 1000 && kernel_refused(increment, "is not bound on device 1"); ++tries)
    usleep(1000);
  EXPECT_EQ(*reinterpret_cast<uint32_t*>(memory), kGreeting + 1);
  EXPECT_EQ(peer.finish(), 0);
}

TEST_F(Sharing, ADescriptorStandsForTheMemoryUntilThatIsFreed) {
  constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  const CUmemAllocationProp properties = memory_on(0, kDescriptor);
  Handle original = 0;
  Handle copy = 0;
  int descriptor = -1;
  must(cuMemCreate(&original, kGranule, &properties, 0));
  must(cuMemExportToShareableHandle(&descriptor, original, kDescriptor, 0));
  const auto import = [&] {
    return cuMemImportFromShareableHandle(&copy, reinterpret_cast<void*>(intptr_t{descriptor}), kDescriptor);
  };
  must(import());
  must(cuMemRelease(original));
  EXPECT_EQ(emulator::resources().device_bytes, kGranule);
  must(cuMemRelease(copy));
  EXPECT_TRUE(call_refused(import, "no longer exists"));
  close(descriptor);
  EXPECT_TRUE(call_refused(import, "SCM_RIGHTS"));
}

}  // namespace

int run_peer(const std::string& role) { return Peer().run(role); }

}  // namespace heddle::test
