#include "tests/machine/bench.hpp"

#include <stdexcept>

namespace heddle::test {

void must(CUresult status) {
  if (status != CUDA_SUCCESS) throw std::runtime_error("a driver call gave " + std::to_string(status));
}

CUdeviceptr device_pointer(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

CUmemAllocationProp memory_on(int device, CUmemAllocationHandleType types) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = types;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  return properties;
}

CUmulticastObjectProp multicast_of(unsigned devices, size_t bytes) {
  return {devices, bytes, kFabricHandle, 0};
}

CUlogicalEndpointProp endpoint_of(CUlogicalEndpointType type, int device_or_devices, bool counted) {
  CUlogicalEndpointProp properties{};
  properties.type = type;
  if (type == CU_LOGICAL_ENDPOINT_TYPE_UNICAST) {
    properties.unicast.device = device_or_devices;
  } else {
    properties.multicast.numDevices = static_cast<unsigned>(device_or_devices);
  }
  properties.size = 2 * kGranule;
  properties.ipcHandleTypes = kEndpointHandle;
  properties.flags = counted ? CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS : CU_LOGICAL_ENDPOINT_FLAG_NONE;
  return properties;
}

testing::AssertionResult call_refused(const std::function<CUresult()>& call, const std::string& reason,
                                      CUresult status) {
  testing::internal::CaptureStderr();
  const CUresult given = call();
  const std::string said = testing::internal::GetCapturedStderr();
  if (given == status && said.find(reason) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << given << ", and it said: " << said;
}

testing::AssertionResult kernel_refused(const Body& body, const std::string& reason, int threads,
                                        int device) {
  testing::internal::CaptureStderr();
  const cudaError_t status = run_block(device, threads, body);
  const std::string said = testing::internal::GetCapturedStderr();
  cudaDeviceReset();
  if (status != cudaSuccess && said.find(reason) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ", and it said: " << said;
}

void Bench::SetUp() {
  must(cuInit(0));
  before_ = emulator::resources();
  emulator::reset_traffic();
}

void Bench::TearDown() {
  emulator::inject("");
  for (; !undo_.empty(); undo_.pop_back()) EXPECT_EQ(undo_.back()(), CUDA_SUCCESS);
  EXPECT_TRUE(emulator::resources() == before_);
  EXPECT_EQ(emulator::multicast_slots_in_use(), 0);
}

Handle Bench::create(int device, size_t bytes, CUmemAllocationHandleType types) {
  Handle handle = 0;
  const CUmemAllocationProp properties = memory_on(device, types);
  must(cuMemCreate(&handle, bytes, &properties, 0));
  afterwards([=] { return cuMemRelease(handle); });
  return handle;
}

char* Bench::reserve(size_t bytes) {
  CUdeviceptr address = 0;
  must(cuMemAddressReserve(&address, bytes, 0, 0, 0));
  afterwards([=] { return cuMemAddressFree(address, bytes); });
  return reinterpret_cast<char*>(address);
}

char* Bench::map(Handle handle, size_t bytes) {
  char* start = reserve(bytes);
  must(cuMemMap(device_pointer(start), bytes, 0, handle, 0));
  afterwards([=] { return cuMemUnmap(device_pointer(start), bytes); });
  for (int device = 0; device <= kMembers; ++device) {
    const CUmemAccessDesc grant{{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    must(cuMemSetAccess(device_pointer(start), bytes, &grant, 1));
  }
  return start;
}

char* Bench::zeroed(int device) {
  char* start = map(create(device));
  cudaSetDevice(device);
  must(cuMemsetD8(device_pointer(start), 0, kGranule));
  must(cuCtxSynchronize());
  return start;
}

Handle Bench::create_multicast(int devices, size_t bytes) {
  Handle handle = 0;
  const CUmulticastObjectProp properties = multicast_of(static_cast<unsigned>(devices), bytes);
  must(cuMulticastCreate(&handle, &properties));
  afterwards([=] { return cuMemRelease(handle); });
  for (int device = 0; device < devices; ++device) must(cuMulticastAddDevice(handle, device));
  return handle;
}

CUlogicalEndpointId Bench::reserve_ids(unsigned count) {
  CUlogicalEndpointId base = 0;
  must(cuLogicalEndpointIdReserve(&base, count));
  afterwards([=] { return cuLogicalEndpointIdRelease(base, count); });
  return base;
}

CUlogicalEndpointId Bench::create_endpoint(const CUlogicalEndpointProp& properties) {
  const CUlogicalEndpointId id = reserve_ids(1);
  must(cuLogicalEndpointCreate(id, &properties));
  afterwards([=] { return cuLogicalEndpointDestroy(id); });
  return id;
}

void Bench::await_ready(CUlogicalEndpointId id) {
  for (int ready = 0; ready == 0;) must(cuLogicalEndpointQuery(id, 1, &ready));
}

void Team::SetUp() {
  Bench::SetUp();
  for (int member = 0; member < kMembers; ++member) memory[member] = zeroed(member);
  const Handle object = create_multicast(kMembers, 2 * kGranule);
  multicast = map(object, 2 * kGranule);
  multicast_endpoint = create_endpoint(endpoint_of(CU_LOGICAL_ENDPOINT_TYPE_MULTICAST, kMembers));
  for (int member = 0; member < kMembers; ++member)
    must(cuLogicalEndpointAddDevice(multicast_endpoint, member));
  for (int member = 0; member < kMembers; ++member) {
    must(cuMulticastBindAddr(object, 0, device_pointer(memory[member]), kGranule, 0));
    afterwards([=] { return cuMulticastUnbind(object, member, 0, kGranule); });
    // The last member's endpoint takes no counted writes.
    unicast_endpoint[member] =
        create_endpoint(endpoint_of(CU_LOGICAL_ENDPOINT_TYPE_UNICAST, member, member != kMembers - 1));
    for (const CUlogicalEndpointId id : {unicast_endpoint[member], multicast_endpoint}) {
      await_ready(id);
      must(cuLogicalEndpointBindAddr(id, member, 0, memory[member], kGranule, 0));
    }
  }
}

}  // namespace heddle::test
