// Emulated devices, set up through the driver API by one process, and checks of what the machine refuses.
#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <heddle_emulator/inspection.hpp>
#include <string>
#include <vector>

#include "emulator/machine/driver/endpoint_calls.hpp"
#include "tests/machine/kernel.hpp"

namespace heddle::test {

inline constexpr size_t kGranule = size_t{2} << 20;
inline constexpr int kMembers = 3;
inline constexpr auto kFabricHandle = CU_MEM_HANDLE_TYPE_FABRIC;
inline constexpr auto kEndpointHandle = CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC;
using Handle = CUmemGenericAllocationHandle;

/// Throws, which fails the test, unless `status` is success.
void must(CUresult status);
CUdeviceptr device_pointer(const void* address);
CUmemAllocationProp memory_on(int device, CUmemAllocationHandleType types = kFabricHandle);
CUmulticastObjectProp multicast_of(unsigned devices, size_t bytes);
CUlogicalEndpointProp endpoint_of(CUlogicalEndpointType type, int device_or_devices, bool counted = true);

/// The driver call returns `status` and says `reason`.
testing::AssertionResult call_refused(const std::function<CUresult()>& call, const std::string& reason,
                                      CUresult status = CUDA_ERROR_INVALID_VALUE);
/// The kernel fails and says `reason`.
testing::AssertionResult kernel_refused(const Body& body, const std::string& reason, int threads = 1,
                                        int device = 0);

/// Undoes what a test made through it, and checks that nothing is left.
class Bench : public testing::Test {
 public:
  Handle create(int device, size_t bytes = kGranule, CUmemAllocationHandleType types = kFabricHandle);
  char* reserve(size_t bytes);
  /// Maps `handle` for devices 0 to kMembers.
  char* map(Handle handle, size_t bytes = kGranule);
  char* zeroed(int device);
  /// With devices 0 to `devices` - 1 added.
  Handle create_multicast(int devices, size_t bytes = kGranule);
  CUlogicalEndpointId reserve_ids(unsigned count);
  CUlogicalEndpointId create_endpoint(const CUlogicalEndpointProp& properties);
  static void await_ready(CUlogicalEndpointId id);
  void afterwards(std::function<CUresult()> undo) { undo_.push_back(std::move(undo)); }

 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  emulator::Resources before_{};
  std::vector<std::function<CUresult()>> undo_;
};

/// One zeroed granule on each member, bound to the first half of a multicast object and of endpoints.
class Team : public Bench {
 public:
  template <class T>
  T& at(int member, size_t offset = 0) {
    return *reinterpret_cast<T*>(memory[static_cast<size_t>(member)] + offset);
  }

  std::array<char*, kMembers> memory{};
  char* multicast = nullptr;
  std::array<CUlogicalEndpointId, kMembers> unicast_endpoint{};
  CUlogicalEndpointId multicast_endpoint = 0;

 protected:
  void SetUp() override;
};

/// The other process of the sharing tests.
int run_peer(const std::string& role);

}  // namespace heddle::test
