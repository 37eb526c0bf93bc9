// The devices and their primary contexts.
#include <array>
#include <cstdio>
#include <cstring>
#include <vector>

#include "emulator/execution.hpp"
#include "emulator/machine.hpp"
#include "emulator/machine/driver/call.hpp"
#include "emulator/machine/model.hpp"

struct CUctx_st {
  int retained;
  bool used_by_runtime;
  bool was_reset;  ///< and has not been used since
  unsigned resets;

  [[nodiscard]] bool active() const { return retained > 0 || used_by_runtime; }
};

namespace heddle::emulator::machine {
namespace {

constexpr int kMaxContextDepth = 64;

std::array<CUctx_st, kMaxDevices> primary_contexts;
thread_local CUcontext current_context = nullptr;
thread_local std::array<CUcontext, kMaxContextDepth> outer_contexts;
thread_local size_t context_depth = 0;

/// Also of a context that has been reset.
int owner_of(CUcontext context) {
  const bool known =
      context >= primary_contexts.data() && context < primary_contexts.data() + model().devices;
  fail_unless(known && context->active(), CUDA_ERROR_INVALID_CONTEXT);
  return static_cast<int>(context - primary_contexts.data());
}

int device_of(CUcontext context) {
  const int device = owner_of(context);
  fail_unless(!context->was_reset, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return device;
}

int pci_bus(CUdevice device) { return 0x10 + device; }

int attribute_of(int attribute, CUdevice device) {
  const Model& machine = model();
  // 153 to 156 concern logical endpoints; older headers have no names for them.
  if (attribute >= 153 && attribute <= 156) {
    fail_unless(machine.fabric, CUDA_ERROR_INVALID_VALUE);
    return attribute == 156 ? static_cast<int>(machine.own_endpoint) : 1;
  }
  fail_unless(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
  // clang-format off
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kMaxThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kSharedBytesPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return kSharedBytesPerBlockOptIn;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return kSharedBytesPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return kMaxThreadsPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return kMaxBlocksPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return multiprocessors();
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1'000'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 64;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1 << 20;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return machine.fabric ? 10 : 9;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return pci_bus(device);
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED: return 1;
    // Like a real machine without an IMEX channel, nvswitch claims fabric handles and then refuses them.
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED: return static_cast<int>(machine.multicast);
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED: return static_cast<int>(machine.gpudirect);
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS:
      return machine.gpudirect ? CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST : 0;
    default: return 0;
  }
  // clang-format on
}

void copy_text(char* out, int capacity, const std::string& text) {
  require(out != nullptr && capacity > 0, "there is no room for the text");
  (void)std::snprintf(out, static_cast<size_t>(capacity), "%s", text.c_str());
}

}  // namespace

int current_device() {
  return current_context == nullptr ? -1 : static_cast<int>(current_context - primary_contexts.data());
}

void use_device(int device) {
  if (current_device() == device && current_context->used_by_runtime && !current_context->was_reset) return;
  const std::scoped_lock lock(driver_mutex());
  current_context = &primary_contexts.at(static_cast<size_t>(device));
  current_context->used_by_runtime = true;
  current_context->was_reset = false;
}

void reset_device(int device) {
  const std::scoped_lock lock(driver_mutex());
  CUctx_st& context = primary_contexts.at(static_cast<size_t>(device));
  context.was_reset = true;
  ++context.resets;
}

}  // namespace heddle::emulator::machine

using namespace heddle::emulator::machine;

CUresult cuDeviceGetCount(int* count) {
  return unlocked_call({"cuDeviceGetCount"}, [&] { answer(count, model().devices); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return unlocked_call({"cuDeviceGet", ordinal}, [&] {
    require_device(ordinal);
    answer(device, ordinal);
  });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return unlocked_call({"cuDeviceGetName", device}, [&] {
    require_device(device);
    copy_text(name, capacity, words("Heddle emulator (", model().name, ")"));
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return unlocked_call({"cuDeviceGetUuid", device}, [&] {
    require_device(device);
    CUuuid made{"heddle-emulated"};
    made.bytes[15] = static_cast<char>(device);
    answer(uuid, made);
  });
}

CUresult cuDeviceGetPCIBusId(char* id, int capacity, CUdevice device) {
  return unlocked_call({"cuDeviceGetPCIBusId", device}, [&] {
    require_device(device);
    std::array<char, 24> text{};
    (void)std::snprintf(text.data(), text.size(), "0000:%02X:00.0", pci_bus(device));
    copy_text(id, capacity, text.data());
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return unlocked_call({"cuDeviceTotalMem", device}, [&] {
    require_device(device);
    answer(bytes, model().memory_bytes);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return unlocked_call({"cuDeviceGetAttribute", device}, [&] {
    require_device(device);
    answer(value, attribute_of(attribute, device));
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return unlocked_call({"cuDeviceCanAccessPeer", device}, [&] {
    require_device(device);
    require_device(peer);
    answer(can, static_cast<int>(device != peer));
  });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice from, CUdevice to) {
  return unlocked_call({"cuDeviceGetP2PAttribute", from}, [&] {
    require_device(from);
    require_device(to);
    fail_unless(from != to, CUDA_ERROR_INVALID_DEVICE);
    answer(value, static_cast<int>(attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
                                   (attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED &&
                                    model().peer_atomics)));
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return driver_call({"cuDevicePrimaryCtxRetain", device}, [&] {
    require_device(device);
    answer(context, &primary_contexts[device]);
    ++primary_contexts[device].retained;
    primary_contexts[device].was_reset = false;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return driver_call({"cuDevicePrimaryCtxRelease", device}, [&] {
    require_device(device);
    if (primary_contexts[device].retained == 0) {
      throw Failure{CUDA_ERROR_INVALID_CONTEXT, "the context is released more often than it was retained"};
    }
    --primary_contexts[device].retained;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned int* flags, int* active) {
  return driver_call({"cuDevicePrimaryCtxGetState", device}, [&] {
    require_device(device);
    answer(flags, 0U);
    answer(active, static_cast<int>(primary_contexts[device].active()));
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return driver_call({"cuCtxDestroy"}, [&] {
    require(primary_contexts[device_of(context)].retained > 0, "the context does not come from cuCtxCreate");
    --context->retained;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return unlocked_call({"cuCtxGetCurrent"}, [&] { answer(context, current_context); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return driver_call({"cuCtxSetCurrent"}, [&] {
    if (context != nullptr) device_of(context);
    current_context = context;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return driver_call({"cuCtxPushCurrent"}, [&] {
    device_of(context);
    require(context_depth < outer_contexts.size(), "more than ", kMaxContextDepth, " contexts are pushed");
    outer_contexts[context_depth++] = current_context;
    current_context = context;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return unlocked_call({"cuCtxPopCurrent"}, [&] {
    fail_unless(current_context != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    if (context != nullptr) *context = current_context;
    current_context = context_depth > 0 ? outer_contexts[--context_depth] : nullptr;
  });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return unlocked_call({"cuCtxGetId"}, [&] {
    CUcontext asked = context != nullptr ? context : current_context;
    const int device = device_of(asked);
    answer(id, 1ULL + device + kMaxDevices * static_cast<unsigned long long>(asked->resets));
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return driver_call({"cuCtxGetDevice"}, [&] { answer(device, owner_of(current_context)); });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return driver_call({"cuCtxGetDevice"},
                     [&] { answer(device, owner_of(context != nullptr ? context : current_context)); });
}
