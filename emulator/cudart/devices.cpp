// The device calls. What a device is like is for the driver API to say.
#include <cuda.h>

#include <set>

#include "emulator/cudart/allocations.hpp"
#include "emulator/cudart/capture.hpp"
#include "emulator/machine.hpp"

namespace heddle::emulator {
namespace {

/// Under the streams' lock.
struct Preferences {
  unsigned flags = cudaDeviceMapHost;
  std::map<cudaLimit, size_t> limits = {{cudaLimitStackSize, 1024},
                                        {cudaLimitPrintfFifoSize, size_t{1} << 20},
                                        {cudaLimitMallocHeapSize, size_t{8} << 20}};
  std::set<int> peers;
};

Preferences& preferences() {
  return immortal<std::map<int, Preferences>>()[std::max(machine::current_device(), 0)];
}

/// The two APIs number their errors alike.
void check(CUresult result) { require(result == CUDA_SUCCESS, static_cast<cudaError_t>(result)); }

int device_count() {
  int count = 0;
  check(cuInit(0));
  check(cuDeviceGetCount(&count));
  return count;
}

int valid(int device) {
  require(device >= 0 && device < device_count(), cudaErrorInvalidDevice);
  return device;
}

/// Zero for what the machine does not describe.
int attribute_of(int device, cudaDeviceAttr attribute) {
  int value = 0;
  return cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(attribute), device) == CUDA_SUCCESS
             ? value
             : 0;
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cuDeviceGetName(properties.name, sizeof properties.name, device));
  check(cuDeviceGetUuid(&properties.uuid, device));
  properties.totalGlobalMem = device_memory_bytes(device);
#define HEDDLE_PROPERTY(field, attribute) properties.field = attribute_of(device, cudaDevAttr##attribute)
  HEDDLE_PROPERTY(sharedMemPerBlock, MaxSharedMemoryPerBlock);
  HEDDLE_PROPERTY(regsPerBlock, MaxRegistersPerBlock);
  HEDDLE_PROPERTY(warpSize, WarpSize);
  HEDDLE_PROPERTY(memPitch, MaxPitch);
  HEDDLE_PROPERTY(maxThreadsPerBlock, MaxThreadsPerBlock);
  HEDDLE_PROPERTY(maxThreadsDim[0], MaxBlockDimX);
  HEDDLE_PROPERTY(maxThreadsDim[1], MaxBlockDimY);
  HEDDLE_PROPERTY(maxThreadsDim[2], MaxBlockDimZ);
  HEDDLE_PROPERTY(maxGridSize[0], MaxGridDimX);
  HEDDLE_PROPERTY(maxGridSize[1], MaxGridDimY);
  HEDDLE_PROPERTY(maxGridSize[2], MaxGridDimZ);
  HEDDLE_PROPERTY(totalConstMem, TotalConstantMemory);
  HEDDLE_PROPERTY(major, ComputeCapabilityMajor);
  HEDDLE_PROPERTY(minor, ComputeCapabilityMinor);
  HEDDLE_PROPERTY(multiProcessorCount, MultiProcessorCount);
  HEDDLE_PROPERTY(canMapHostMemory, CanMapHostMemory);
  HEDDLE_PROPERTY(concurrentKernels, ConcurrentKernels);
  HEDDLE_PROPERTY(pciBusID, PciBusId);
  HEDDLE_PROPERTY(pciDeviceID, PciDeviceId);
  HEDDLE_PROPERTY(pciDomainID, PciDomainId);
  HEDDLE_PROPERTY(asyncEngineCount, AsyncEngineCount);
  HEDDLE_PROPERTY(unifiedAddressing, UnifiedAddressing);
  HEDDLE_PROPERTY(memoryBusWidth, GlobalMemoryBusWidth);
  HEDDLE_PROPERTY(l2CacheSize, L2CacheSize);
  HEDDLE_PROPERTY(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
  HEDDLE_PROPERTY(streamPrioritiesSupported, StreamPrioritiesSupported);
  HEDDLE_PROPERTY(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
  HEDDLE_PROPERTY(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
  HEDDLE_PROPERTY(managedMemory, ManagedMemory);
  HEDDLE_PROPERTY(concurrentManagedAccess, ConcurrentManagedAccess);
  HEDDLE_PROPERTY(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem);
  HEDDLE_PROPERTY(cooperativeLaunch, CooperativeLaunch);
  HEDDLE_PROPERTY(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
  HEDDLE_PROPERTY(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
  HEDDLE_PROPERTY(hostRegisterSupported, HostRegisterSupported);
#undef HEDDLE_PROPERTY
  return properties;
}

template <class Body>
cudaError_t with_preferences(Body body) {
  return api([&] {
    const Lock lock = lock_streams();
    body(preferences());
  });
}

size_t& limit_of(Preferences& preferences, cudaLimit limit) {
  require(preferences.limits.contains(limit), cudaErrorUnsupportedLimit);
  return preferences.limits[limit];
}

}  // namespace

int active_device() {
  machine::use_device(machine::current_device() < 0 ? valid(0) : machine::current_device());
  return machine::current_device();
}

size_t device_memory_bytes(int device) {
  size_t bytes = 0;
  check(cuDeviceTotalMem(&bytes, device));
  return bytes;
}

}  // namespace heddle::emulator

using namespace heddle::emulator;

cudaError_t cudaGetDeviceCount(int* count) {
  return api_without_context([&] {
    out(count) = 0;
    *count = device_count();
  });
}

cudaError_t cudaGetDevice(int* device) {
  return api_without_context([&] { out(device) = valid(std::max(machine::current_device(), 0)); });
}

cudaError_t cudaSetDevice(int device) {
  return api_without_context([&] { machine::use_device(valid(device)); });
}

cudaError_t cudaDeviceReset() {
  return api_without_context([] {
    const int device = active_device();
    Lock lock = lock_streams();
    while (!reached(device_backlog(device))) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      lock.lock();
    }
    destroy_streams_of(lock, device);
    destroy_events_of(device);
    free_allocations_of(device);
    machine::reset_device(device);
    preferences() = {};
    clear_sticky_error();
    remember(cudaSuccess);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return api_without_context([&] { out(properties) = properties_of(valid(device)); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return api_without_context([&] {
    require(attribute > 0 && attribute < cudaDevAttrMax);
    out(value) = attribute_of(valid(device), attribute);
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  return api_without_context([&] { check(cuDeviceGetPCIBusId(text, length, valid(device))); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return api([&] {
    active_device();
    check(cuMemGetInfo(free, total));
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return api_without_context([&] { check(cuDeviceCanAccessPeer(can, valid(device), valid(peer))); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return with_preferences([&](Preferences& preferences) {
    require(flags == 0);
    require(valid(peer) != active_device(), cudaErrorInvalidDevice);
    require(preferences.peers.insert(peer).second, cudaErrorPeerAccessAlreadyEnabled);
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return with_preferences([&](Preferences& preferences) {
    require(preferences.peers.erase(valid(peer)) == 1, cudaErrorPeerAccessNotEnabled);
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return with_preferences([&](Preferences& preferences) { preferences.flags = flags | cudaDeviceMapHost; });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return with_preferences([&](const Preferences& preferences) { out(flags) = preferences.flags; });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return with_preferences([&](Preferences& preferences) { limit_of(preferences, limit) = value; });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return with_preferences([&](Preferences& preferences) { out(value) = limit_of(preferences, limit); });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return api([&] { require(preference <= cudaFuncCachePreferEqual); });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return api_without_context([&] { out(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) {
  return api_without_context([&] { check(cuDriverGetVersion(version)); });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  return api_without_context([&] {
    CUdriverProcAddressQueryResult found{};
    check(cuGetProcAddress(name, function, static_cast<int>(version), flags, &found));
    if (status != nullptr) *status = static_cast<cudaDriverEntryPointQueryResult>(found);
  });
}

// No profiler can be attached, and CUDA ignores these without one.
extern "C" cudaError_t cudaProfilerStart() { return cudaSuccess; }
extern "C" cudaError_t cudaProfilerStop() { return cudaSuccess; }
