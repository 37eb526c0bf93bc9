// The logical-endpoint calls by name, which cuda.h declares only from CUDA 13.3 on.
#pragma once

#include <type_traits>

#include "base/endpoint_api.hpp"

#if CUDA_VERSION < 13030
extern "C" {
#define HEDDLE_DECLARE(NAME) std::remove_pointer_t<heddle::endpoint_api::NAME> cuLogicalEndpoint##NAME;
HEDDLE_DECLARE(IdReserve)
HEDDLE_DECLARE(IdRelease)
HEDDLE_DECLARE(GetLimits)
HEDDLE_DECLARE(Create)
HEDDLE_DECLARE(Export)
HEDDLE_DECLARE(Import)
HEDDLE_DECLARE(AddDevice)
HEDDLE_DECLARE(Query)
HEDDLE_DECLARE(BindMem)
HEDDLE_DECLARE(Unbind)
HEDDLE_DECLARE(Destroy)
#undef HEDDLE_DECLARE
CUresult cuLogicalEndpointBindAddr(CUlogicalEndpointId id, CUdevice device, cuuint64_t offset, void* address,
                                   cuuint64_t bytes, unsigned long long flags);
}
#endif
