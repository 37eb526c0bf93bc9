// Compiled against the cuda.h of CUDA 13.3: what the runtime declares for older toolkits must be the same.
#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>
#include <type_traits>

static_assert(CUDA_VERSION >= 13030);
#undef CUDA_VERSION
#define CUDA_VERSION 13000
namespace ours {
#include "base/endpoint_api.hpp"
}

#define SAME_SIZE(type) static_assert(sizeof(ours::type) == sizeof(type) && alignof(ours::type) == alignof(type))
#define SAME_VALUE(name) static_assert(int{ours::name} == int{name})
#define SAME_FIELD(field)                                                                                \
  static_assert(offsetof(ours::CUlogicalEndpointProp, field) == offsetof(CUlogicalEndpointProp, field) && \
                sizeof(ours::CUlogicalEndpointProp{}.field) == sizeof(CUlogicalEndpointProp{}.field))

SAME_SIZE(CUlogicalEndpointId);
SAME_SIZE(CUlogicalEndpointIpcHandleType);
SAME_SIZE(CUlogicalEndpointFabricHandle);
SAME_SIZE(CUlogicalEndpointProp);
SAME_FIELD(type);
SAME_FIELD(unicast.device);
SAME_FIELD(multicast.numDevices);
SAME_FIELD(size);
SAME_FIELD(ipcHandleTypes);
SAME_FIELD(flags);
SAME_VALUE(CU_LOGICAL_ENDPOINT_TYPE_UNICAST);
SAME_VALUE(CU_LOGICAL_ENDPOINT_TYPE_MULTICAST);
SAME_VALUE(CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_NONE);
SAME_VALUE(CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC);
SAME_VALUE(CU_LOGICAL_ENDPOINT_FLAG_NONE);
SAME_VALUE(CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS);

#define SAME_ATTRIBUTE(name, theirs)                                                \
  static_assert(static_cast<int>(ours::heddle::EndpointAttribute::name) == \
                CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_##theirs##_SUPPORTED)

SAME_ATTRIBUTE(unicast, UNICAST);
SAME_ATTRIBUTE(multicast, MULTICAST);
SAME_ATTRIBUTE(counted, COUNTED_OPS);
SAME_ATTRIBUTE(owner_access, UNICAST_ACCESS_ON_OWNER_DEVICE);

/// One of our types as cuda.h names it.
template <class T>
struct Theirs : std::type_identity<T> {};
template <>
struct Theirs<const ours::CUlogicalEndpointProp*> : std::type_identity<const CUlogicalEndpointProp*> {};
template <>
struct Theirs<ours::CUlogicalEndpointIpcHandleType> : std::type_identity<CUlogicalEndpointIpcHandleType> {};
template <class... Parameters>
struct Theirs<CUresult (*)(Parameters...)> : std::type_identity<CUresult (*)(typename Theirs<Parameters>::type...)> {};

#define SAME_CALL(name)                                                                 \
  static_assert(std::is_same_v<Theirs<ours::heddle::endpoint_api::name>::type, \
                               PFN_cuLogicalEndpoint##name##_v13030>)

static_assert(ours::heddle::kEndpointDriverVersion == 13030);
SAME_CALL(IdReserve);
SAME_CALL(IdRelease);
SAME_CALL(GetLimits);
SAME_CALL(Create);
SAME_CALL(Export);
SAME_CALL(Import);
SAME_CALL(AddDevice);
SAME_CALL(Query);
SAME_CALL(BindMem);
SAME_CALL(Unbind);
SAME_CALL(Destroy);
