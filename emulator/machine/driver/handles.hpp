// The handles that this process has given out. Callers hold `driver_mutex()`.
#pragma once

#include <cuda.h>

#include <heddle_emulator/inspection.hpp>
#include <memory>

#include "emulator/machine/memory/object.hpp"

namespace heddle::emulator::machine {

CUmemGenericAllocationHandle new_handle(const std::shared_ptr<Object>& object);
std::shared_ptr<Object> object_of(CUmemGenericAllocationHandle handle);
/// Refuses handle types that the machine lacks.
void check_handle_types(unsigned long long types);
/// Blocks, as the driver does, until all devices have joined. The caller does not hold the mutex.
void wait_for_team(CUmemGenericAllocationHandle handle);

/// The allocation mapped at `address`, and the offset there.
std::pair<std::shared_ptr<Object>, uint64_t> memory_at(const void* address);

void count_endpoints(Resources& counts);

inline char* pointer(CUdeviceptr address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr): the driver API's convention
}

}  // namespace heddle::emulator::machine
