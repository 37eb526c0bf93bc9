// Kernels by address, their attributes and occupancy, and every way to launch one.
#include <unwind.h>

#include "emulator/cudart/capture.hpp"
#include "emulator/execution.hpp"
#include "emulator/kernels/grid.hpp"

namespace heddle::emulator {

struct Kernel {
  Unpacker unpack = nullptr;
  int max_threads = 0;
  size_t max_shared_bytes = kSharedBytesPerBlock;
};

namespace {

constexpr unsigned kMaxBlockDepth = 64;
constexpr unsigned kMaxGridHeight = 65535;
constexpr int kRegistersPerThread = 32;

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  bool cooperative = false;
};

// A stack, because evaluating a kernel's arguments may launch another.
thread_local std::vector<Configuration> configurations;
thread_local cudaError_t last_launch = cudaSuccess;

/// By the address of the host stub, under the streams' lock.
std::map<const void*, Kernel>& kernels() { return immortal<std::map<const void*, Kernel>>(); }

Kernel& find_kernel(const void* stub) {
  const auto found = kernels().find(stub);
  require(found != kernels().end(), cudaErrorInvalidDeviceFunction);
  return found->second;
}

template <class Body>
cudaError_t with_kernel(const void* stub, Body body) {
  return api([&] {
    active_device();
    const Lock lock = lock_streams();
    body(find_kernel(stub));
  });
}

int occupancy(const Kernel& kernel, uint64_t threads, size_t shared_bytes) {
  const bool fits =
      threads <= static_cast<uint64_t>(kernel.max_threads) && shared_bytes <= kernel.max_shared_bytes;
  return fits ? blocks_per_multiprocessor(threads, shared_bytes) : 0;
}

void validate(const Kernel& kernel, const Configuration& wanted) {
  const auto within = [](dim3 shape, unsigned x, unsigned y, unsigned z) {
    return shape.x - 1 < x && shape.y - 1 < y && shape.z - 1 < z;
  };
  require(within(wanted.grid, INT32_MAX, kMaxGridHeight, kMaxGridHeight) &&
              within(wanted.block, kMaxThreadsPerBlock, kMaxThreadsPerBlock, kMaxBlockDepth) &&
              volume(wanted.block) <= kMaxThreadsPerBlock,
          cudaErrorInvalidConfiguration);
  const uint64_t resident = multiprocessors() * occupancy(kernel, volume(wanted.block), wanted.shared_bytes);
  require(resident != 0);
  require(!wanted.cooperative || volume(wanted.grid) <= resident, cudaErrorCooperativeLaunchTooLarge);
}

cudaError_t launch_by_address(const void* stub, const Configuration& configuration, void** arguments) {
  Unpacker unpack = nullptr;
  const cudaError_t error = with_kernel(stub, [&](const Kernel& kernel) { unpack = kernel.unpack; });
  if (error != cudaSuccess) return error;
  configurations.push_back(configuration);
  unpack(stub, arguments);
  return last_launch;
}

Configuration configuration_of(const cudaLaunchConfig_t& config) {
  Configuration result{config.gridDim, config.blockDim, config.dynamicSmemBytes, config.stream};
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    const cudaLaunchAttribute& attribute = config.attrs[i];
    switch (attribute.id) {
      case cudaLaunchAttributeCooperative:
        result.cooperative = attribute.val.cooperative != 0;
        break;
      // Hints, which cannot change a result.
      case cudaLaunchAttributeIgnore:
      case cudaLaunchAttributeAccessPolicyWindow:
      case cudaLaunchAttributeSynchronizationPolicy:
      case cudaLaunchAttributeProgrammaticStreamSerialization:
      case cudaLaunchAttributePriority:
      case cudaLaunchAttributeMemSyncDomainMap:
      case cudaLaunchAttributeMemSyncDomain:
        break;
      default:
        fatal("cudaLaunchKernelEx: launch attribute " + std::to_string(attribute.id) +
              " is not emulated; nor are thread block clusters and launch events in general.");
    }
  }
  return result;
}

}  // namespace

Kernel* register_kernel(void* const* label, Unpacker unpack, int max_threads) {
  // The unwinder expects a return address, and looks one byte before it.
  const void* stub = _Unwind_FindEnclosingFunction(static_cast<char*>(*label) + 1);
  const Lock lock = lock_streams();
  return &(kernels()[stub] = {.unpack = unpack, .max_threads = max_threads});
}

void configure_launch(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
}

void launch_kernel(Kernel* kernel, const char* name, ThreadBody body, const void* closure, size_t bytes) {
  if (configurations.empty()) fatal("kernel " + std::string(name) + " was called without <<<...>>>.");
  const Configuration wanted = configurations.back();
  configurations.pop_back();
  last_launch = api([&] {
    const Lock lock = lock_streams();
    validate(*kernel, wanted);
    const auto* first = static_cast<const char*>(closure);
    Stream& stream = usable_stream(wanted.stream);
    submit(stream, [launch = Launch{name,
                                    body,
                                    {first, first + bytes},
                                    stream.device,
                                    wanted.grid,
                                    wanted.block,
                                    wanted.shared_bytes,
                                    wanted.cooperative}] { Grid::run(launch); });
  });
}

}  // namespace heddle::emulator

using namespace heddle::emulator;

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return launch_by_address(kernel, {grid, block, shared_bytes, stream}, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address(kernel, {grid, block, shared_bytes, stream, true}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  if (config == nullptr) return remember(cudaErrorInvalidValue);
  return launch_by_address(kernel, configuration_of(*config), arguments);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return with_kernel(stub, [&](const Kernel& kernel) {
    out(attributes) = {};
    attributes->maxThreadsPerBlock = kernel.max_threads;
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(kernel.max_shared_bytes);
    attributes->numRegs = kRegistersPerThread;
  });
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  return with_kernel(stub, [&](Kernel& kernel) {
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return;
    require(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize, cudaErrorNotSupported);
    require(value >= 0 && static_cast<size_t>(value) <= kSharedBytesPerBlockOptIn);
    kernel.max_shared_bytes = value;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* stub, cudaFuncCache /*preference*/) {
  return with_kernel(stub, [](const Kernel&) {});
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub, int threads,
                                                          size_t shared_bytes) {
  return with_kernel(stub, [&](const Kernel& kernel) {
    require(threads > 0);
    out(blocks) = occupancy(kernel, threads, shared_bytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub, int threads,
                                                                   size_t shared_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}
