// Owners of the driver's virtual-memory objects, and how handles travel between PEs.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"

namespace heddle {
class HostCollective;
}

namespace heddle::runtime {

using HandleType = CUmemAllocationHandleType;

/// Holds a value of the driver's and gives it to `Release` at the end. Move-only.
template <class Value, void (*Release)(const Value&)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(const Value& value) : value_(value), held_(true) {}
  Owned(Owned&& other) noexcept : value_(other.value_), held_(std::exchange(other.held_, false)) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(value_, other.value_);
    std::swap(held_, other.held_);
    return *this;
  }
  ~Owned() {
    if (held_) Release(value_);
  }

  explicit operator bool() const { return held_; }
  const Value& operator*() const { return value_; }
  const Value* operator->() const { return &value_; }

 private:
  Value value_{};
  bool held_ = false;
};

struct AddressRange {
  CUdeviceptr start;
  uint64_t bytes;
};

void release_handle(const CUmemGenericAllocationHandle& handle);
void free_addresses(const AddressRange& range);
void unmap(const AddressRange& range);

/// Physical memory or a multicast object.
using Handle = Owned<CUmemGenericAllocationHandle, release_handle>;
using Reservation = Owned<AddressRange, free_addresses>;
using Mapping = Owned<AddressRange, unmap>;

/// Every reservation is aligned to this, which is therefore the widest alignment of a heap block.
inline constexpr uint64_t kSpanAlignment = uint64_t{512} << 20;

CUmemAllocationProp memory_properties(CUdevice device, HandleType type);
Handle create_memory(CUdevice device, HandleType type, uint64_t bytes);
Reservation reserve_addresses(uint64_t bytes);
/// Maps for reading and writing by `device`. The mapping keeps the memory alive without the handle.
Mapping map(const Handle& handle, AddressRange range, CUdevice device);

/// An exported handle: a descriptor, a fabric handle, or nothing.
struct Shareable {
  Descriptor descriptor;
  CUmemFabricHandle fabric{};
  HandleType type = CU_MEM_HANDLE_TYPE_NONE;

  explicit operator bool() const { return type != CU_MEM_HANDLE_TYPE_NONE; }
};

Shareable export_handle(const Handle& handle, HandleType type);
Handle import_handle(const Shareable& shareable);

/// Collective. Each member runs `offer`, which gives a handle to share or null, and gets the offers of
/// the others that can reach it, by rank. Throws SharedError.
std::vector<Shareable> exchange_handles(const HostCollective& collective, HandleType type,
                                        const std::function<const Handle*()>& offer);

// NOLINTNEXTLINE(performance-no-int-to-ptr): the driver spells addresses as integers
inline char* as_pointer(CUdeviceptr address) { return reinterpret_cast<char*>(address); }
inline CUdeviceptr as_address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace heddle::runtime
