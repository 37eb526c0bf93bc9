// The one table through which the runtime calls the CUDA driver, resolved at run time.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "base/endpoint_api.hpp"

// (name without "cu", the version that fixes its signature). Some names have later, different signatures.
#define HEDDLE_DRIVER_CALLS(X)                   \
  X(Init, 2000)                                  \
  X(DriverGetVersion, 2020)                      \
  X(GetErrorName, 6000)                          \
  X(DeviceGet, 2000)                             \
  X(DeviceGetCount, 2000)                        \
  X(DeviceGetName, 2000)                         \
  X(DeviceGetUuid, 11040)                        \
  X(DeviceGetPCIBusId, 4010)                     \
  X(DeviceGetAttribute, 2000)                    \
  X(DeviceGetP2PAttribute, 8000)                 \
  X(DeviceTotalMem, 3020)                        \
  X(DevicePrimaryCtxRetain, 7000)                \
  X(CtxCreate, 3020)                             \
  X(CtxDestroy, 4000)                            \
  X(CtxPopCurrent, 4000)                         \
  X(CtxGetCurrent, 4000)                         \
  X(CtxSetCurrent, 4000)                         \
  X(CtxGetDevice, 2000)                          \
  X(CtxGetId, 12000)                             \
  X(CtxGetFlags, 7000)                           \
  X(CtxSetFlags, 12010)                          \
  X(CtxSynchronize, 2000)                        \
  X(ThreadExchangeStreamCaptureMode, 10010)      \
  X(StreamCreate, 2000)                          \
  X(StreamCreateWithPriority, 5050)              \
  X(StreamGetGreenCtx, 12040)                    \
  X(GreenCtxGetDevResource, 12040)               \
  X(StreamDestroy, 4000)                         \
  X(StreamSynchronize, 2000)                     \
  X(MemAlloc, 3020)                              \
  X(MemFree, 3020)                               \
  X(MemHostRegister, 6050)                       \
  X(MemHostUnregister, 4000)                     \
  X(MemcpyAsync, 4000)                           \
  X(Memcpy2DAsync, 3020)                         \
  X(StreamQuery, 2000)                           \
  X(StreamBatchMemOp, 11070)                     \
  X(StreamWriteValue32, 11070)                   \
  X(StreamWriteValue64, 11070)                   \
  X(MemsetD8Async, 3020)                         \
  X(PointerGetAttribute, 4000)                   \
  X(FlushGPUDirectRDMAWrites, 11030)             \
  X(ModuleGetGlobal, 3020)                       \
  X(LibraryGetGlobal, 12000)                     \
  X(MemGetAllocationGranularity, 10020)          \
  X(MemAddressReserve, 10020)                    \
  X(MemAddressFree, 10020)                       \
  X(MemCreate, 10020)                            \
  X(MemRelease, 10020)                           \
  X(MemMap, 10020)                               \
  X(MemUnmap, 10020)                             \
  X(MemSetAccess, 10020)                         \
  X(MemExportToShareableHandle, 10020)           \
  X(MemImportFromShareableHandle, 10020)         \
  X(MemGetAllocationPropertiesFromHandle, 10020) \
  X(MemRetainAllocationHandle, 11000)            \
  X(MemGetAddressRange, 3020)                    \
  X(MulticastGetGranularity, 12010)              \
  X(MulticastCreate, 12010)                      \
  X(MulticastAddDevice, 12010)                   \
  X(MulticastBindMem, 12010)                     \
  X(MulticastUnbind, 12010)

// Names without "cuLogicalEndpoint", all at kEndpointDriverVersion.
#define HEDDLE_ENDPOINT_CALLS(X) \
  X(IdReserve)                   \
  X(IdRelease)                   \
  X(GetLimits)                   \
  X(Create)                      \
  X(Export)                      \
  X(Import)                      \
  X(AddDevice)                   \
  X(Query)                       \
  X(BindMem)                     \
  X(Unbind)                      \
  X(Destroy)

namespace heddle::runtime {

struct Driver {
  // NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses): the driver's own names
#define HEDDLE_FIELD(name, version) PFN_cu##name##_v##version name = nullptr;
  HEDDLE_DRIVER_CALLS(HEDDLE_FIELD)
#undef HEDDLE_FIELD
#define HEDDLE_FIELD(name) endpoint_api::name LogicalEndpoint##name = nullptr;
  HEDDLE_ENDPOINT_CALLS(HEDDLE_FIELD)
#undef HEDDLE_FIELD
  // NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)

  int version = 0;
  bool has_endpoints = false;  ///< the LogicalEndpoint entries are null otherwise
};

/// Loads and initialises the driver on first use. Throws if there is none, or no GPU.
const Driver& driver();

/// Throws unless this process may open one of the driver's IMEX channels, which fabric handles need.
void require_imex_channel();

/// Such as "CUDA_ERROR_OUT_OF_MEMORY".
std::string describe(CUresult result);
/// "13.3" for 13030, as cuda.h and the driver count versions.
std::string name_cuda_version(int version);
/// Throws an Error that names `call`, the result and the remedy for it.
void check(CUresult result, const char* call);
/// For destructors: says what failed and goes on.
void warn_on_failure(CUresult result, const char* call) noexcept;

}  // namespace heddle::runtime

/// `HEDDLE_CU(MemCreate, &handle, ...)` calls cuMemCreate and throws on failure.
#define HEDDLE_CU(name, ...) \
  ::heddle::runtime::check(::heddle::runtime::driver().name(__VA_ARGS__), "cu" #name)
/// The same for clean-up, which only warns.
#define HEDDLE_CU_UNDO(name, ...) \
  ::heddle::runtime::warn_on_failure(::heddle::runtime::driver().name(__VA_ARGS__), "cu" #name)
