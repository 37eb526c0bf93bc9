// A VMM allocation of the program's own, such as it would register with the heap.
#pragma once

#include <cuda_runtime_api.h>

#include "runtime/cuda/capabilities.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/virtual_memory.hpp"
#include "tests/support/job.hpp"

namespace heddle::test {

class OwnMemory {
 public:
  explicit OwnMemory(size_t bytes, bool shareable = true, bool for_adapters = true)
      : addresses_(runtime::reserve_addresses(bytes)) {
    int device = 0;
    check(cudaGetDevice(&device), "cudaGetDevice");
    const auto type = runtime::probe_gpu(device).no_fabric_handles.empty()
                          ? CU_MEM_HANDLE_TYPE_FABRIC
                          : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties =
        runtime::memory_properties(device, shareable ? type : CU_MEM_HANDLE_TYPE_NONE);
    if (!for_adapters) properties.allocFlags.gpuDirectRDMACapable = 0;
    CUmemGenericAllocationHandle created{};
    runtime::check(runtime::driver().MemCreate(&created, bytes, &properties, 0), "cuMemCreate");
    memory_ = runtime::Handle(created);
    mapping_ = runtime::map(memory_, *addresses_, device);
  }

  [[nodiscard]] char* data() const { return runtime::as_pointer(addresses_->start); }

 private:
  runtime::Reservation addresses_;
  runtime::Handle memory_;
  runtime::Mapping mapping_;
};

}  // namespace heddle::test
