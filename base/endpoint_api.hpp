// The driver's logical-endpoint interface (CUDA 13.3), declared here for toolkits that predate it.
// The runtime calls it and the emulator implements it.
#pragma once

#include <cuda.h>

#if CUDA_VERSION < 13030
// NOLINTBEGIN: the driver's own names and types
using CUlogicalEndpointId = cuuint32_t;

enum CUlogicalEndpointType : unsigned {
  CU_LOGICAL_ENDPOINT_TYPE_INVALID = 0,
  CU_LOGICAL_ENDPOINT_TYPE_UNICAST = 1,
  CU_LOGICAL_ENDPOINT_TYPE_MULTICAST = 2,
};
enum CUlogicalEndpointIpcHandleType : unsigned {
  CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_NONE = 0,
  CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC = 1,
};
enum CUlogicalEndpointFlag : unsigned {
  CU_LOGICAL_ENDPOINT_FLAG_NONE = 0,
  CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS = 1,
};

struct CUlogicalEndpointFabricHandle {
  unsigned char data[64];
};

struct CUlogicalEndpointProp {
  CUlogicalEndpointType type;
  union {
    struct {
      CUdevice device;
    } unicast;
    struct {
      unsigned numDevices;
    } multicast;
  };
  unsigned long long size;
  unsigned ipcHandleTypes;
  unsigned flags;
};
// NOLINTEND
#endif

static_assert(sizeof(CUlogicalEndpointProp) == 24 && sizeof(CUlogicalEndpointId) == 4);

namespace heddle {

inline constexpr int kEndpointDriverVersion = 13030;

/// Values of CUdevice_attribute that older toolkits lack.
enum class EndpointAttribute : unsigned char { unicast = 153, multicast, counted, owner_access };

namespace endpoint_api {
using Id = CUlogicalEndpointId;
using IdReserve = CUresult (*)(Id* base, cuuint32_t count);
using IdRelease = CUresult (*)(Id base, cuuint32_t count);
using GetLimits = CUresult (*)(cuuint64_t* alignment, cuuint64_t* max_size, const CUlogicalEndpointProp*);
using Create = CUresult (*)(Id, const CUlogicalEndpointProp*);
using Export = CUresult (*)(void* handle, Id, CUlogicalEndpointIpcHandleType);
using Import = CUresult (*)(Id, const void* handle, CUlogicalEndpointIpcHandleType);
using AddDevice = CUresult (*)(Id, CUdevice);
using Query = CUresult (*)(Id, cuuint32_t count, int* ready);
using BindMem = CUresult (*)(Id, CUdevice, cuuint64_t offset, CUmemGenericAllocationHandle,
                             cuuint64_t memory_offset, cuuint64_t size, unsigned long long flags);
using Unbind = CUresult (*)(Id, CUdevice, cuuint64_t offset, cuuint64_t size);
using Destroy = CUresult (*)(Id);
}  // namespace endpoint_api

}  // namespace heddle
