// The driver API within one process.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <future>

#include "tests/machine/bench.hpp"

#define EXPECT_REFUSED(CALL, ...) EXPECT_TRUE(call_refused([&] { return CALL; }, __VA_ARGS__))

namespace heddle::test {
namespace {

using Driver = Bench;

size_t resident_bytes() {
  size_t total = 0;
  size_t resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * static_cast<size_t>(getpagesize());
}

TEST_F(Driver, ResolvesEachSymbolOnlyAtVersionsWithItsSignature) {
  const auto resolve = [](const char* name, int version) {
    void* function = &version;
    must(cuGetProcAddress(name, &function, version, 0, nullptr));
    return function;
  };
  EXPECT_EQ(resolve("cuMulticastBindMem", 12010), reinterpret_cast<void*>(&cuMulticastBindMem));
  EXPECT_EQ(resolve("cuMulticastBindMem", 13010), nullptr);
  EXPECT_EQ(resolve("cuMemCreate", 10010), nullptr);
  EXPECT_EQ(resolve("cuCtxGetDevice", 13000), reinterpret_cast<void*>(&cuCtxGetDevice_v2));
  EXPECT_EQ(resolve("cuNoSuchCall", 13000), nullptr);
}

TEST_F(Driver, ANewThreadHasNoContextUntilItPicksADevice) {
  std::async(std::launch::async, [] {
    CUdevice device = -1;
    CUdeviceptr memory = 0;
    EXPECT_EQ(cuCtxGetDevice(&device), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(cuMemAlloc(&memory, 8), CUDA_ERROR_INVALID_CONTEXT);
    cudaSetDevice(5);
    must(cuCtxGetDevice(&device));
    EXPECT_EQ(device, 5);
  }).get();
}

TEST_F(Driver, FreshMemoryIsDirtyAndLargeMemoryIsCheap) {
  constexpr size_t kBytes = size_t{6} << 30;
  const size_t before = resident_bytes();
  char* memory = map(create(0, kBytes), kBytes);
  EXPECT_NE(memory[0], 0);
  EXPECT_NE(memory[kBytes - 1], 0);
  cudaSetDevice(0);
  must(cuMemsetD8(device_pointer(memory + 1), 0, kBytes - 2));
  must(cuCtxSynchronize());
  EXPECT_NE(memory[0], 0);
  EXPECT_EQ(memory[1] | memory[kGranule] | memory[kBytes - 2], 0);
  EXPECT_NE(memory[kBytes - 1], 0);
  EXPECT_LT(resident_bytes(), before + (size_t{64} << 20));
}

TEST_F(Driver, ZeroingGivesPagesBackAndSparesTheNeighbours) {
  constexpr size_t kBytes = 16 * kGranule;
  constexpr size_t kEdge = 4099;
  char* memory = map(create(0, kBytes), kBytes);
  std::memset(memory, 7, kBytes);
  cudaSetDevice(0);
  must(cuMemsetD8Async(device_pointer(memory + kEdge), 0, kBytes - 2 * kEdge, nullptr));
  must(cuCtxSynchronize());

  // Before any read, which would bring the pages in again. Unlike the resident size, this sees the file.
  std::vector<unsigned char> held(kBytes / static_cast<size_t>(getpagesize()));
  ASSERT_EQ(mincore(memory, kBytes, held.data()), 0);
  EXPECT_LT(std::count(held.begin(), held.end(), 1), std::ssize(held) / 100);

  std::string wanted(kBytes, 7);
  wanted.replace(kEdge, kBytes - 2 * kEdge, kBytes - 2 * kEdge, 0);
  EXPECT_EQ(std::memcmp(memory, wanted.data(), kBytes), 0);
}

TEST_F(Driver, MemoryRunsOutPerDeviceAndLivesWhileMapped) {
  constexpr size_t kBytes = size_t{5} << 30;
  const CUmemAllocationProp properties = memory_on(1);
  Handle first = 0;
  Handle second = 0;
  char* address = reserve(kBytes);
  must(cuMemCreate(&first, kBytes, &properties, 0));
  must(cuMemMap(device_pointer(address), kBytes, 0, first, 0));
  must(cuMemRelease(first));
  EXPECT_EQ(cuMemCreate(&second, kBytes, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);
  create(2, kBytes);
  must(cuMemUnmap(device_pointer(address), kBytes));
  create(1, kBytes);
}

TEST_F(Driver, RefusesBrokenRulesOfVirtualMemory) {
  const Handle memory = create(0, 2 * kGranule, CU_MEM_HANDLE_TYPE_NONE);
  const CUdeviceptr free = device_pointer(reserve(2 * kGranule));
  const CUdeviceptr used = device_pointer(map(memory, 2 * kGranule));
  const CUmemAllocationProp properties = memory_on(0);
  const CUmemAccessDesc grant{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READ};
  Handle handle = 0;
  CUdeviceptr address = 0;
  CUmemFabricHandle blob{};
  EXPECT_REFUSED(cuMemCreate(&handle, 4096, &properties, 0), "no multiple of");
  EXPECT_REFUSED(cuMemAddressReserve(&address, kGranule, 3, 0, 0), "no power of two");
  EXPECT_REFUSED(cuMemMap(free, kGranule, kGranule, memory, 0), "the offset and the flags must be 0");
  EXPECT_REFUSED(cuMemMap(free + 4096, kGranule, 0, memory, 0), "must be multiples");
  EXPECT_REFUSED(cuMemMap(free + kGranule, 2 * kGranule, 0, memory, 0), "one reservation");
  EXPECT_REFUSED(cuMemMap(used + kGranule, kGranule, 0, memory, 0), "mapped already");
  EXPECT_REFUSED(cuMemSetAccess(free, kGranule, &grant, 1), "nothing is mapped");
  EXPECT_REFUSED(cuMemUnmap(used, kGranule), "only a part");
  EXPECT_REFUSED(cuMemAddressFree(free, kGranule), "not those of a reservation");
  EXPECT_REFUSED(cuMemAddressFree(used, 2 * kGranule), "still holds a mapping");
  EXPECT_REFUSED(cuMemRelease(memory + 1000), "never given out");
  EXPECT_REFUSED(cuMemExportToShareableHandle(&blob, memory, kFabricHandle, 0), "not asked for");
  EXPECT_REFUSED(cuMemImportFromShareableHandle(&handle, &blob, kFabricHandle), "not an exported handle");
}

TEST_F(Driver, RefusesBrokenRulesOfMulticast) {
  const Handle memory = create(0, 2 * kGranule);
  const Handle object = create_multicast(2, 2 * kGranule);
  const CUmulticastObjectProp alone = multicast_of(1, kGranule);
  Handle handle = 0;
  EXPECT_REFUSED(cuMulticastCreate(&handle, &alone), "numDevices is 1");
  EXPECT_REFUSED(cuMulticastAddDevice(object, 1), "a member already");
  EXPECT_REFUSED(cuMulticastAddDevice(object, 2), "have joined already");
  EXPECT_REFUSED(cuMulticastBindMem(object, 0, create(2), 0, kGranule, 0), "not a member");
  EXPECT_REFUSED(cuMulticastBindMem(object, 4096, memory, 0, kGranule, 0), "must be multiples");
  EXPECT_REFUSED(cuMulticastBindMem(object, kGranule, memory, 0, 2 * kGranule, 0), "past the object");
  EXPECT_REFUSED(cuMulticastBindMem(object, 0, memory, kGranule, 2 * kGranule, 0), "past the allocation");
  EXPECT_REFUSED(cuMulticastBindMem(object, 0, create(0, kGranule, CU_MEM_HANDLE_TYPE_NONE), 0, kGranule, 0),
                 "shareable");
  must(cuMulticastBindMem(object, 0, memory, 0, 2 * kGranule, 0));
  EXPECT_REFUSED(cuMulticastBindMem(object, kGranule, memory, 0, kGranule, 0), "bound already");
  EXPECT_REFUSED(cuMulticastUnbind(object, 0, 0, kGranule), "do not repeat a bind");
  EXPECT_REFUSED(cuMemRelease(object), "still has memory bound");
  EXPECT_REFUSED(cuMemRelease(memory), "still bound");
  must(cuMulticastUnbind(object, 0, 0, 2 * kGranule));
}

TEST_F(Driver, BindBlocksUntilTheTeamIsComplete) {
  const Handle memory = create(0);
  const CUmulticastObjectProp properties = multicast_of(2, kGranule);
  Handle object = 0;
  must(cuMulticastCreate(&object, &properties));
  must(cuMulticastAddDevice(object, 0));
  auto bind =
      std::async(std::launch::async, [&] { return cuMulticastBindMem(object, 0, memory, 0, kGranule, 0); });
  EXPECT_EQ(bind.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  must(cuMulticastAddDevice(object, 1));
  EXPECT_EQ(bind.get(), CUDA_SUCCESS);
  must(cuMulticastUnbind(object, 0, 0, kGranule));
  must(cuMemRelease(object));
}

TEST_F(Driver, MulticastSlotsRunOutAtBind) {
  const Handle memory = create(0);
  for (int slot = 0; slot < 128; ++slot) {
    const Handle object = create_multicast(2);
    must(cuMulticastBindMem(object, 0, memory, 0, kGranule, 0));
    must(cuMulticastUnbind(object, 0, 0, kGranule));
  }
  EXPECT_EQ(cuMulticastBindMem(create_multicast(2), 0, memory, 0, kGranule, 0), CUDA_ERROR_OUT_OF_MEMORY);
}

TEST_F(Driver, RefusesEndpointCallsOutOfOrder) {
  const Handle memory = create(0, 2 * kGranule);
  const CUlogicalEndpointProp unicast = endpoint_of(CU_LOGICAL_ENDPOINT_TYPE_UNICAST, 0);
  const CUlogicalEndpointId id = create_endpoint(unicast);
  const CUlogicalEndpointId copy = reserve_ids(1);
  int ready = 0;
  EXPECT_REFUSED(cuLogicalEndpointCreate(copy + 1, &unicast), "is not reserved");
  EXPECT_REFUSED(cuLogicalEndpointCreate(id, &unicast), "still names an endpoint");
  EXPECT_REFUSED(cuLogicalEndpointQuery(copy, 1, &ready), "names no endpoint");
  EXPECT_REFUSED(cuLogicalEndpointAddDevice(id, 1), "is not multicast");
  EXPECT_REFUSED(cuLogicalEndpointBindMem(id, 0, 0, memory, 0, kGranule, 0),
                 "Poll cuLogicalEndpointQuery first");
  EXPECT_REFUSED(cuLogicalEndpointIdRelease(id, 1), "Call cuLogicalEndpointDestroy first");

  await_ready(id);
  EXPECT_REFUSED(cuLogicalEndpointBindMem(id, 1, 0, memory, 0, kGranule, 0), "not a member");
  EXPECT_REFUSED(cuLogicalEndpointBindMem(id, 0, 0, create(1), 0, kGranule, 0), "the memory is on device 1");
  must(cuLogicalEndpointBindMem(id, 0, 0, memory, 0, 2 * kGranule, 0));
  EXPECT_REFUSED(cuLogicalEndpointUnbind(id, 0, 0, kGranule), "whole binds");
  must(cuLogicalEndpointUnbind(id, 0, 0, 2 * kGranule));
  for (const size_t offset : {size_t{0}, kGranule})
    must(cuLogicalEndpointBindMem(id, 0, offset, memory, 0, kGranule, 0));
  must(cuLogicalEndpointUnbind(id, 0, 0, 2 * kGranule));

  CUlogicalEndpointFabricHandle blob{};
  must(cuLogicalEndpointExport(&blob, id, kEndpointHandle));
  must(cuLogicalEndpointImport(copy, &blob, kEndpointHandle));
  await_ready(copy);
  EXPECT_REFUSED(cuLogicalEndpointBindMem(copy, 0, 0, memory, 0, kGranule, 0), "only its owner binds it");
  must(cuLogicalEndpointDestroy(copy));
}

TEST_F(Driver, AMulticastEndpointIsReadyOnceAllHaveJoined) {
  const CUlogicalEndpointId id = create_endpoint(endpoint_of(CU_LOGICAL_ENDPOINT_TYPE_MULTICAST, 2));
  int ready = 1;
  must(cuLogicalEndpointAddDevice(id, 0));
  for (int poll = 0; poll < 5; ++poll) must(cuLogicalEndpointQuery(id, 1, &ready));
  EXPECT_EQ(ready, 0);
  must(cuLogicalEndpointAddDevice(id, 1));
  must(cuLogicalEndpointQuery(id, 1, &ready));
  EXPECT_EQ(ready, 1);
}

TEST_F(Driver, InjectsTheFailuresThatItIsAskedFor) {
  const auto statuses = [](const char* rules) {
    emulator::inject(rules);
    std::vector<int> results;
    for (int device = 0; device < 3; ++device) {
      size_t bytes = 0;
      results.push_back(cuDeviceTotalMem(&bytes, device));
    }
    return results;
  };
  using Codes = std::vector<int>;
  EXPECT_EQ(statuses("cuDeviceTotalMem"), (Codes{2, 2, 2}));
  EXPECT_EQ(statuses(" cudevicetotalmem , nth = 2 , error=NOT_SUPPORTED ;"), (Codes{0, 801, 0}));
  EXPECT_EQ(statuses("any,nth=2+,error=999"), (Codes{0, 999, 999}));
  EXPECT_EQ(emulator::injected_failures(), 2U);
  EXPECT_EQ(emulator::driver_calls(), 3U);
  EXPECT_EQ(statuses("cuMemCreate;any,device=2,error=CUDA_ERROR_ILLEGAL_STATE"), (Codes{0, 0, 401}));
  EXPECT_EQ(statuses("any,pe=1"), (Codes{0, 0, 0}));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(statuses("any,nth=1,delay=30"), (Codes{0, 0, 0}));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(30));

  emulator::inject("cuMemCreate,handle=fabric");
  create(0, kGranule, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  EXPECT_THROW(create(0), std::runtime_error);
}

TEST(DriverDeathTest, NamesBadSettings) {
  EXPECT_DEATH(emulator::inject("cuMemCraete"), "HEDDLE_EMULATE_FAIL: .*no call 'cumemcraete'");
  EXPECT_DEATH(emulator::inject("any,nth=0"), "'0' is not a whole number from 1");
  EXPECT_DEATH(emulator::inject("any,often"), "'often' is not KEY=VALUE");
  EXPECT_DEATH((setenv("HEDDLE_EMULATE", "nvlink", 1), cuInit(0)), "Use pcie, nvswitch or nvl72");
  EXPECT_DEATH((setenv("HEDDLE_EMULATE_MEMORY", "lots", 1), cuInit(0)), "Write it like 512M");
}

[[noreturn]] void print_default_memory() {
  unsetenv("HEDDLE_EMULATE_MEMORY");
  must(cuInit(0));
  size_t bytes = 0;
  must(cuDeviceTotalMem(&bytes, 0));
  (void)std::fprintf(stderr, "<%zu MiB>", bytes >> 20);
  _exit(0);
}

TEST(DriverDeathTest, TheDefaultMemoryIsNoRoundSize) {
  EXPECT_EXIT(print_default_memory(), testing::ExitedWithCode(0), "<81110 MiB>");
}

/// Prints what a machine says to multicast, fabric handles and endpoints.
[[noreturn]] void print_abilities(const char* machine) {
  setenv("HEDDLE_EMULATE", machine, 1);
  must(cuInit(0));
  CUmulticastObjectProp multicast = multicast_of(2, kGranule);
  multicast.handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  const CUmemAllocationProp memory = memory_on(0);
  Handle handle = 0;
  CUlogicalEndpointId id = 0;
  (void)std::fprintf(stderr, "<%d %d %d>", cuMulticastCreate(&handle, &multicast),
                     cuMemCreate(&handle, kGranule, &memory, 0), cuLogicalEndpointIdReserve(&id, 1));
  _exit(0);
}

TEST(DriverDeathTest, EachMachineHasItsOwnAbilities) {
  EXPECT_EXIT(print_abilities(" PCIe"), testing::ExitedWithCode(0), "<801 801 801>");
  EXPECT_EXIT(print_abilities(""), testing::ExitedWithCode(0), "<0 800 801>");
  EXPECT_EXIT(print_abilities("nvl72"), testing::ExitedWithCode(0), "<0 0 0>");
}

}  // namespace
}  // namespace heddle::test
