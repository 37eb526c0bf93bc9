#include "runtime/cuda/capabilities.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/virtual_memory.hpp"

namespace heddle::runtime {
namespace {

constexpr int kHopper = 90;
constexpr int kBlackwell = 100;
constexpr uint64_t kTrialBytes = uint64_t{1} << 30;  // a valid size under any granularity

/// 0 if the driver does not know the attribute.
template <class Attribute>
int attribute(CUdevice device, Attribute which) {
  int value = 0;
  const CUresult result = driver().DeviceGetAttribute(&value, static_cast<CUdevice_attribute>(which), device);
  if (result == CUDA_ERROR_INVALID_VALUE) return 0;
  check(result, "cuDeviceGetAttribute");
  return value;
}

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Error(Status::not_supported, otherwise);
}

/// Empty if `trial` returns.
template <class Trial>
std::string why_not(Trial trial) {
  try {
    trial();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

uint64_t mapping_granularity(CUdevice device, HandleType type) {
  const CUmemAllocationProp properties = memory_properties(device, type);
  size_t granularity = 0;
  HEDDLE_CU(MemGetAllocationGranularity, &granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  return granularity;
}

/// The attribute is not enough: GPUs claim fabric handles and then refuse them.
void try_handles(CUdevice device, HandleType type, CUdevice_attribute claim, Capabilities& gpu) {
  require(attribute(device, claim) != 0, "the GPU or its driver does not have them.");
  // The usual refusal is foreseen, since compute-sanitizer counts a failed call against the program.
  if (type == CU_MEM_HANDLE_TYPE_FABRIC) require_imex_channel();
  const uint64_t granularity = mapping_granularity(device, type);
  export_handle(create_memory(device, type, granularity), type);
  gpu.granularity = std::max(gpu.granularity, granularity);
}

void try_multicast(CUdevice device, Capabilities& gpu) {
  require(gpu.architecture >= kHopper,
          fmt::format("multicast needs sm_90, and this is sm_{}.", gpu.architecture));
  require(attribute(device, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) != 0,
          "the driver reports no multicast for this GPU, which needs an NVSwitch.");
  const HandleType type =
      gpu.no_descriptors.empty() ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_FABRIC;
  const CUmulticastObjectProp properties{
      .numDevices = 2, .size = kTrialBytes, .handleTypes = type, .flags = 0};
  size_t granularity = 0;
  HEDDLE_CU(MulticastGetGranularity, &granularity, &properties, CU_MULTICAST_GRANULARITY_MINIMUM);
  gpu.granularity = std::max<uint64_t>(gpu.granularity, granularity);
}

/// Narrows the GPU's limits to those of one kind of endpoint.
void apply_endpoint_limits(CUlogicalEndpointProp properties, Capabilities& gpu) {
  properties.size = kTrialBytes;
  properties.ipcHandleTypes = CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC;
  const auto narrow = [&](uint64_t& limit) {
    cuuint64_t alignment = 0;
    cuuint64_t largest = 0;
    HEDDLE_CU(LogicalEndpointGetLimits, &alignment, &largest, &properties);
    gpu.granularity = std::max<uint64_t>(gpu.granularity, alignment);
    limit = std::min<uint64_t>(limit, largest);
  };
  narrow(gpu.endpoint_limit);
  properties.flags = CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS;
  if (gpu.counted_endpoint_limit != 0) narrow(gpu.counted_endpoint_limit);
}

void try_endpoints(CUdevice device, Capabilities& gpu) {
  require(gpu.architecture >= kBlackwell,
          fmt::format("endpoints need sm_100, and this is sm_{}.", gpu.architecture));
  require(driver().has_endpoints,
          fmt::format("endpoints need a driver for CUDA 13.3, and this one is for {}.",
                      name_cuda_version(driver().version)));
  require(attribute(device, EndpointAttribute::unicast) != 0,
          "the driver reports no endpoints for this GPU.");
  require(gpu.no_fabric_handles.empty(), "endpoints need fabric handles: " + gpu.no_fabric_handles);
  gpu.own_endpoint = attribute(device, EndpointAttribute::owner_access) != 0;
  gpu.endpoint_limit = UINT64_MAX;
  gpu.counted_endpoint_limit = attribute(device, EndpointAttribute::counted) != 0 ? UINT64_MAX : 0;
  CUlogicalEndpointProp properties{};
  properties.type = CU_LOGICAL_ENDPOINT_TYPE_UNICAST;
  properties.unicast.device = device;
  apply_endpoint_limits(properties, gpu);
}

void try_multicast_endpoints(CUdevice device, Capabilities& gpu) {
  require(gpu.no_endpoints.empty(), gpu.no_endpoints);
  require(attribute(device, EndpointAttribute::multicast) != 0,
          "the driver reports no multicast endpoints for this GPU.");
  CUlogicalEndpointProp properties{};
  properties.type = CU_LOGICAL_ENDPOINT_TYPE_MULTICAST;
  properties.multicast.numDevices = 2;
  apply_endpoint_limits(properties, gpu);
}

CUdevice device_at(int ordinal) {
  CUdevice device{};
  HEDDLE_CU(DeviceGet, &device, ordinal);
  return device;
}

}  // namespace

int visible_gpus() {
  int count = 0;
  HEDDLE_CU(DeviceGetCount, &count);
  return count;
}

std::string uuid_of(int ordinal) {
  CUuuid uuid{};
  HEDDLE_CU(DeviceGetUuid, &uuid, device_at(ordinal));
  std::string text = "GPU";
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<uint8_t>(uuid.bytes[i]));
  }
  return text;
}

std::string bus_id_of(int ordinal) {
  char id[32] = {};
  HEDDLE_CU(DeviceGetPCIBusId, id, sizeof id - 1, device_at(ordinal));
  return id;
}

bool has_native_atomics(int device, int peer) {
  int native = 0;
  HEDDLE_CU(DeviceGetP2PAttribute, &native, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, device,
            device_at(peer));
  return native != 0;
}

Capabilities probe_gpu(int ordinal) {
  const CUdevice device = device_at(ordinal);
  Capabilities gpu;
  char name[256] = {};
  HEDDLE_CU(DeviceGetName, name, sizeof name - 1, device);
  gpu.name = name;
  gpu.uuid = uuid_of(ordinal);
  gpu.bus_id = bus_id_of(ordinal);
  gpu.architecture = 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                     attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  gpu.multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  gpu.mps = attribute(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0;
  gpu.gpudirect = attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0 &&
                  (attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
                   CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST) != 0;
  size_t memory = 0;
  HEDDLE_CU(DeviceTotalMem, &memory, device);
  gpu.memory = memory;

  require(attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) != 0,
          gpu.name + " has no virtual memory management, which the heap needs. Use another GPU or driver.");
  gpu.granularity = mapping_granularity(device, CU_MEM_HANDLE_TYPE_NONE);
  gpu.no_descriptors = why_not([&] {
    try_handles(device, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, gpu);
  });
  gpu.no_fabric_handles = why_not([&] {
    try_handles(device, CU_MEM_HANDLE_TYPE_FABRIC, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, gpu);
  });
  gpu.no_multicast = why_not([&] { try_multicast(device, gpu); });
  gpu.no_endpoints = why_not([&] { try_endpoints(device, gpu); });
  gpu.no_multicast_endpoints = why_not([&] { try_multicast_endpoints(device, gpu); });
  if (gpu.architecture < kHopper) {
    gpu.no_bulk = fmt::format("the bulk engine needs sm_90, and this is sm_{}.", gpu.architecture);
  }
  return gpu;
}

}  // namespace heddle::runtime
