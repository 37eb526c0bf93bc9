// What kind of memory an address is in.
#pragma once

#include <driver_types.h>

#include <cstddef>
#include <cstdint>

namespace heddle::emulator {

struct Allocation {
  cudaMemoryType type = cudaMemoryTypeUnregistered;
  int device = cudaInvalidDeviceId;
  /// From the address asked about to the end, where that is known.
  size_t bytes = SIZE_MAX;
  /// False for memory that cudaHostRegister was given.
  bool owned = false;
};

Allocation allocation_at(const void* address);
void free_allocations_of(int device);

}  // namespace heddle::emulator
