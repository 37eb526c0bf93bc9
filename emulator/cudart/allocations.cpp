// The allocation calls. Device memory is the C library's, so AddressSanitizer guards it. Pinned memory has
// pages of its own, which fault once it is freed.
#include "emulator/cudart/allocations.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "emulator/cudart/capture.hpp"
#include "emulator/execution.hpp"
#include "emulator/machine.hpp"

namespace heddle::emulator {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kPitchAlignment = 512;
// Enough to expose code that expects zeros, without touching every page of a large allocation.
constexpr size_t kGarbageBytes = size_t{64} << 10;
constexpr int kGarbage = 0xCD;

struct Allocations {
  std::mutex mutex;
  std::map<char*, Allocation> by_address;
};

Allocations& allocations() { return immortal<Allocations>(); }

void add(void* address, const Allocation& allocation) {
  const Lock lock(allocations().mutex);
  allocations().by_address[static_cast<char*>(address)] = allocation;
}

/// Forgets the allocation that starts at `address`, if there is one and it is of the right kind.
bool remove(void* address, bool host, bool owned) {
  const Lock lock(allocations().mutex);
  const auto found = allocations().by_address.find(static_cast<char*>(address));
  if (found == allocations().by_address.end()) return false;
  if ((found->second.type == cudaMemoryTypeHost) != host || found->second.owned != owned) return false;
  allocations().by_address.erase(found);
  return true;
}

void give_back(void* address, const Allocation& allocation) {
  if (allocation.type == cudaMemoryTypeHost) {
    munmap(address, allocation.bytes);
  } else {
    std::free(address);
  }
}

void allocate(void** address, size_t bytes, cudaMemoryType type) {
  const int device = active_device();
  out(address) = nullptr;
  if (bytes == 0) return;
  require(bytes <= device_memory_bytes(device), cudaErrorMemoryAllocation);
  if (type == cudaMemoryTypeHost) {
    void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED, cudaErrorMemoryAllocation);
    *address = pages;
  } else {
    require(posix_memalign(address, kAlignment, bytes) == 0, cudaErrorMemoryAllocation);
  }
  if (type == cudaMemoryTypeDevice) {
    std::memset(*address, kGarbage, std::min(bytes, kGarbageBytes));
  }
  add(*address, {.type = type, .device = device, .bytes = bytes, .owned = true});
}

cudaError_t allocate_now(void** address, size_t bytes, cudaMemoryType type) {
  return api([&] {
    {
      const Lock lock = lock_streams();
      refuse_during_capture();
    }
    allocate(address, bytes, type);
  });
}

/// As on a GPU, this first waits for everything that the device has been given.
cudaError_t free_now(void* address, bool host) {
  return api([&] {
    const int device = active_device();
    if (address == nullptr) return;
    Lock lock = lock_streams();
    refuse_during_capture();
    wait_for(lock, device_backlog(device));
    const Allocation allocation = allocation_at(address);
    require(remove(address, host, true));
    give_back(address, allocation);
  });
}

}  // namespace

Allocation allocation_at(const void* address) {
  if (const int device = machine::device_of_mapping(address); device >= 0) {
    return {.type = cudaMemoryTypeDevice, .device = device};
  }
  char* const byte = static_cast<char*>(const_cast<void*>(address));
  const Lock lock(allocations().mutex);
  const auto next = allocations().by_address.upper_bound(byte);
  if (next == allocations().by_address.begin()) return {};
  auto [start, allocation] = *std::prev(next);
  const auto offset = reinterpret_cast<uintptr_t>(byte) - reinterpret_cast<uintptr_t>(start);
  if (offset >= allocation.bytes) return {};
  allocation.bytes -= offset;
  return allocation;
}

size_t live_allocations() {
  const Lock lock(allocations().mutex);
  return allocations().by_address.size();
}

void free_allocations_of(int device) {
  const Lock lock(allocations().mutex);
  std::erase_if(allocations().by_address, [&](const auto& entry) {
    if (entry.second.device == device && entry.second.owned) give_back(entry.first, entry.second);
    return entry.second.device == device;
  });
}

}  // namespace heddle::emulator

using namespace heddle::emulator;

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return allocate_now(address, bytes, cudaMemoryTypeDevice);
}
cudaError_t cudaMallocHost(void** address, size_t bytes) {
  return allocate_now(address, bytes, cudaMemoryTypeHost);
}
cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(address, bytes);
}
cudaError_t cudaMallocManaged(void** address, size_t bytes, unsigned /*flags*/) {
  return allocate_now(address, bytes, cudaMemoryTypeManaged);
}

cudaError_t cudaMallocPitch(void** address, size_t* pitch, size_t width, size_t height) {
  if (pitch == nullptr || width > INT32_MAX || height > INT32_MAX) return remember(cudaErrorInvalidValue);
  *pitch = (width + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
  return cudaMalloc(address, *pitch * height);
}

cudaError_t cudaFree(void* address) { return free_now(address, false); }
cudaError_t cudaFreeHost(void* address) { return free_now(address, true); }

cudaError_t cudaMallocAsync(void** address, size_t bytes, cudaStream_t stream) {
  return api([&] {
    const Lock lock = lock_streams();
    usable_stream(stream);
    allocate(address, bytes, cudaMemoryTypeDevice);
  });
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t handle) {
  return api([&] {
    const Lock lock = lock_streams();
    Stream& stream = usable_stream(handle);
    if (address == nullptr) return;
    require(remove(address, false, true));
    // It goes when the stream has passed this point, or with the graph that captured it.
    submit(stream, [owner = std::shared_ptr<void>(address, std::free)] {});
  });
}

cudaError_t cudaHostRegister(void* address, size_t bytes, unsigned /*flags*/) {
  return api([&] {
    require(address != nullptr && bytes != 0);
    for (const char* byte : {static_cast<char*>(address), static_cast<char*>(address) + bytes - 1}) {
      require(allocation_at(byte).type == cudaMemoryTypeUnregistered, cudaErrorHostMemoryAlreadyRegistered);
    }
    add(address, {.type = cudaMemoryTypeHost, .device = active_device(), .bytes = bytes, .owned = false});
  });
}

cudaError_t cudaHostUnregister(void* address) {
  return api([&] { require(remove(address, true, false), cudaErrorHostMemoryNotRegistered); });
}

cudaError_t cudaHostGetDevicePointer(void** device_address, void* address, unsigned flags) {
  return api([&] {
    require(flags == 0 && allocation_at(address).type == cudaMemoryTypeHost);
    out(device_address) = address;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return api([&] {
    const Allocation allocation = allocation_at(address);
    out(attributes) = {};
    attributes->type = allocation.type;
    attributes->device = allocation.device;
    if (allocation.type != cudaMemoryTypeUnregistered) attributes->devicePointer = const_cast<void*>(address);
    if (allocation.type != cudaMemoryTypeDevice) attributes->hostPointer = const_cast<void*>(address);
  });
}

// Managed memory has only one place to be, so advice about it needs only to be valid.
cudaError_t cudaMemAdvise(const void* address, size_t bytes, cudaMemoryAdvise /*advice*/,
                          cudaMemLocation /*place*/) {
  return api([&] {
    const Allocation allocation = allocation_at(address);
    require(allocation.type == cudaMemoryTypeManaged && bytes <= allocation.bytes);
  });
}

cudaError_t cudaMemPrefetchAsync(const void* address, size_t bytes, cudaMemLocation place, unsigned /*flags*/,
                                 cudaStream_t /*stream*/) {
  return cudaMemAdvise(address, bytes, cudaMemAdviseSetPreferredLocation, place);
}
