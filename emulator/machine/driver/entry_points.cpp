// cuGetProcAddress: every call of this driver, with the versions for which its signature is the right one.
#include <strings.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <span>

#include "emulator/machine/driver/endpoint_calls.hpp"
#include "emulator/machine/driver/injection.hpp"
#include "emulator/machine/model.hpp"

namespace heddle::emulator::machine {
namespace {

struct EntryPoint {
  const char* name;
  void* function;
  int since;
  int until = INT_MAX;  ///< from this version on, the name stands for another signature
};

/// cuCtxCreate as it was before version 11.4. A context made this way is another reference to the primary
/// one.
CUresult create_context(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  const CUresult retained = cuDevicePrimaryCtxRetain(context, device);
  if (retained != CUDA_SUCCESS) return retained;
  const CUresult pushed = cuCtxPushCurrent(*context);
  if (pushed != CUDA_SUCCESS) cuDevicePrimaryCtxRelease(device);
  return pushed;
}

std::span<const EntryPoint> entry_points() {
#define HEDDLE_ENTRY(NAME, ...) \
  EntryPoint { #NAME, reinterpret_cast<void*>(&(NAME)), __VA_ARGS__ }
  static const EntryPoint table[] = {
      HEDDLE_ENTRY(cuInit, 2000),
      HEDDLE_ENTRY(cuDriverGetVersion, 2020),
      HEDDLE_ENTRY(cuGetErrorName, 6000),
      HEDDLE_ENTRY(cuGetErrorString, 6000),
      HEDDLE_ENTRY(cuGetProcAddress, 12000),
      HEDDLE_ENTRY(cuDeviceGet, 2000),
      HEDDLE_ENTRY(cuDeviceGetCount, 2000),
      HEDDLE_ENTRY(cuDeviceGetName, 2000),
      HEDDLE_ENTRY(cuDeviceGetUuid, 11040),
      HEDDLE_ENTRY(cuDeviceGetPCIBusId, 4010),
      HEDDLE_ENTRY(cuDeviceGetAttribute, 2000),
      HEDDLE_ENTRY(cuDeviceTotalMem, 3020),
      HEDDLE_ENTRY(cuDeviceCanAccessPeer, 4000),
      HEDDLE_ENTRY(cuDeviceGetP2PAttribute, 8000),
      HEDDLE_ENTRY(cuDevicePrimaryCtxRetain, 7000),
      HEDDLE_ENTRY(cuDevicePrimaryCtxRelease, 11000),
      HEDDLE_ENTRY(cuDevicePrimaryCtxGetState, 7000),
      EntryPoint{"cuCtxCreate", reinterpret_cast<void*>(&create_context), 3020, 11040},
      HEDDLE_ENTRY(cuCtxDestroy, 4000),
      HEDDLE_ENTRY(cuCtxGetCurrent, 4000),
      HEDDLE_ENTRY(cuCtxSetCurrent, 4000),
      HEDDLE_ENTRY(cuCtxPushCurrent, 4000),
      HEDDLE_ENTRY(cuCtxPopCurrent, 4000),
      HEDDLE_ENTRY(cuCtxGetDevice, 2000, 13000),
      HEDDLE_ENTRY(cuCtxGetId, 12000),
      HEDDLE_ENTRY(cuCtxGetFlags, 7000),
      HEDDLE_ENTRY(cuCtxSetFlags, 12010),
      HEDDLE_ENTRY(cuCtxSynchronize, 2000, 13000),
      HEDDLE_ENTRY(cuThreadExchangeStreamCaptureMode, 10010),
      HEDDLE_ENTRY(cuStreamCreate, 2000),
      HEDDLE_ENTRY(cuStreamCreateWithPriority, 5050),
      HEDDLE_ENTRY(cuStreamGetGreenCtx, 12040),
      HEDDLE_ENTRY(cuGreenCtxGetDevResource, 12040),
      HEDDLE_ENTRY(cuStreamDestroy, 4000),
      HEDDLE_ENTRY(cuStreamSynchronize, 2000),
      HEDDLE_ENTRY(cuStreamQuery, 2000),
      HEDDLE_ENTRY(cuStreamWaitEvent, 3020),
      HEDDLE_ENTRY(cuEventCreate, 2000),
      HEDDLE_ENTRY(cuEventDestroy, 4000),
      HEDDLE_ENTRY(cuEventRecord, 2000),
      HEDDLE_ENTRY(cuEventQuery, 2000),
      HEDDLE_ENTRY(cuEventSynchronize, 2000),
      HEDDLE_ENTRY(cuMemGetInfo, 3020),
      HEDDLE_ENTRY(cuMemAlloc, 3020),
      HEDDLE_ENTRY(cuMemFree, 3020),
      HEDDLE_ENTRY(cuMemHostAlloc, 2020),
      HEDDLE_ENTRY(cuMemAllocHost, 3020),
      HEDDLE_ENTRY(cuMemFreeHost, 2000),
      HEDDLE_ENTRY(cuMemHostRegister, 6050),
      HEDDLE_ENTRY(cuMemHostUnregister, 4000),
      HEDDLE_ENTRY(cuMemHostGetDevicePointer, 3020),
      HEDDLE_ENTRY(cuMemGetAddressRange, 3020),
      HEDDLE_ENTRY(cuPointerGetAttribute, 4000),
      HEDDLE_ENTRY(cuMemcpy, 4000),
      HEDDLE_ENTRY(cuMemcpyHtoD, 3020),
      HEDDLE_ENTRY(cuMemcpyDtoH, 3020),
      HEDDLE_ENTRY(cuMemcpyDtoD, 3020),
      HEDDLE_ENTRY(cuMemcpyAsync, 4000),
      HEDDLE_ENTRY(cuMemcpy2DAsync, 3020),
      HEDDLE_ENTRY(cuStreamBatchMemOp, 11070),
      HEDDLE_ENTRY(cuStreamWriteValue32, 11070),
      HEDDLE_ENTRY(cuStreamWriteValue64, 11070),
      HEDDLE_ENTRY(cuMemcpyHtoDAsync, 3020),
      HEDDLE_ENTRY(cuMemcpyDtoHAsync, 3020),
      HEDDLE_ENTRY(cuMemcpyDtoDAsync, 3020),
      HEDDLE_ENTRY(cuMemsetD8, 3020),
      HEDDLE_ENTRY(cuMemsetD8Async, 3020),
      HEDDLE_ENTRY(cuMemsetD32, 3020),
      HEDDLE_ENTRY(cuMemsetD32Async, 3020),
      HEDDLE_ENTRY(cuModuleGetGlobal, 3020),
      HEDDLE_ENTRY(cuLibraryGetGlobal, 12000),
      HEDDLE_ENTRY(cuMemGetAllocationGranularity, 10020),
      HEDDLE_ENTRY(cuMemAddressReserve, 10020),
      HEDDLE_ENTRY(cuMemAddressFree, 10020),
      HEDDLE_ENTRY(cuMemCreate, 10020),
      HEDDLE_ENTRY(cuFlushGPUDirectRDMAWrites, 11030),
      HEDDLE_ENTRY(cuMemRelease, 10020),
      HEDDLE_ENTRY(cuMemMap, 10020),
      HEDDLE_ENTRY(cuMemUnmap, 10020),
      HEDDLE_ENTRY(cuMemSetAccess, 10020),
      HEDDLE_ENTRY(cuMemExportToShareableHandle, 10020),
      HEDDLE_ENTRY(cuMemImportFromShareableHandle, 10020),
      HEDDLE_ENTRY(cuMemGetAllocationPropertiesFromHandle, 10020),
      HEDDLE_ENTRY(cuMemRetainAllocationHandle, 11000),
      HEDDLE_ENTRY(cuMulticastGetGranularity, 12010),
      HEDDLE_ENTRY(cuMulticastCreate, 12010),
      HEDDLE_ENTRY(cuMulticastAddDevice, 12010),
      HEDDLE_ENTRY(cuMulticastBindMem, 12010, 13010),
      HEDDLE_ENTRY(cuMulticastBindAddr, 12010, 13010),
      HEDDLE_ENTRY(cuMulticastUnbind, 12010),
      HEDDLE_ENTRY(cuLogicalEndpointIdReserve, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointIdRelease, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointGetLimits, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointCreate, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointExport, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointImport, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointAddDevice, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointQuery, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointBindMem, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointBindAddr, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointUnbind, 13030),
      HEDDLE_ENTRY(cuLogicalEndpointDestroy, 13030),
      EntryPoint{"cuCtxGetDevice", reinterpret_cast<void*>(&cuCtxGetDevice_v2), 13000},
  };
#undef HEDDLE_ENTRY
  return table;
}

}  // namespace

bool is_entry_point(const std::string& name) {
  return std::ranges::any_of(
      entry_points(), [&](const EntryPoint& entry) { return strcasecmp(entry.name, name.c_str()) == 0; });
}

}  // namespace heddle::emulator::machine

using namespace heddle::emulator::machine;

CUresult cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* status) {
  if (symbol == nullptr || function == nullptr || version > model().driver_version) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *function = nullptr;
  CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  for (const EntryPoint& entry : entry_points()) {
    if (std::strcmp(entry.name, symbol) != 0 || entry.since > model().driver_version) continue;
    if (version < entry.since) {
      outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    } else if (version < entry.until) {
      *function = entry.function;
    }
  }
  if (status != nullptr) *status = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : outcome;
  return CUDA_SUCCESS;
}
