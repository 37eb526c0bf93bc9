// The last error, and errors' names.
#include <utility>

#include "emulator/cudart/api.hpp"
#include "emulator/execution.hpp"
#include "heddle_emulator/thread_hooks.hpp"

namespace heddle::emulator {
namespace {

struct ErrorText {
  cudaError_t error;
  const char* name;
  const char* description;
};

#define HEDDLE_ERROR(error, description) {error, #error, description}
constexpr ErrorText kErrors[] = {
    HEDDLE_ERROR(cudaSuccess, "no error"),
    HEDDLE_ERROR(cudaErrorInvalidValue, "invalid argument"),
    HEDDLE_ERROR(cudaErrorMemoryAllocation, "out of memory"),
    HEDDLE_ERROR(cudaErrorInitializationError, "initialization error"),
    HEDDLE_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    HEDDLE_ERROR(cudaErrorInvalidPitchValue, "invalid pitch argument"),
    HEDDLE_ERROR(cudaErrorInvalidSymbol, "invalid device symbol"),
    HEDDLE_ERROR(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    HEDDLE_ERROR(cudaErrorInsufficientDriver, "the driver is too old"),
    HEDDLE_ERROR(cudaErrorInvalidDeviceFunction, "invalid device function"),
    HEDDLE_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    HEDDLE_ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    HEDDLE_ERROR(cudaErrorDeviceUninitialized, "invalid device context"),
    HEDDLE_ERROR(cudaErrorUnsupportedLimit, "limit is not supported"),
    HEDDLE_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    HEDDLE_ERROR(cudaErrorIllegalState, "not allowed in the present state"),
    HEDDLE_ERROR(cudaErrorSymbolNotFound, "named symbol not found"),
    HEDDLE_ERROR(cudaErrorNotReady, "device not ready"),
    HEDDLE_ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    HEDDLE_ERROR(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    HEDDLE_ERROR(cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    HEDDLE_ERROR(cudaErrorPeerAccessNotEnabled, "peer access has not been enabled"),
    HEDDLE_ERROR(cudaErrorAssert, "device-side assert triggered"),
    HEDDLE_ERROR(cudaErrorHostMemoryAlreadyRegistered, "the memory is already registered"),
    HEDDLE_ERROR(cudaErrorHostMemoryNotRegistered, "the memory is not registered"),
    HEDDLE_ERROR(cudaErrorIllegalInstruction, "an illegal instruction was encountered"),
    HEDDLE_ERROR(cudaErrorMisalignedAddress, "misaligned address"),
    HEDDLE_ERROR(cudaErrorInvalidAddressSpace, "operation not supported on this address space"),
    HEDDLE_ERROR(cudaErrorLaunchFailure, "unspecified launch failure"),
    HEDDLE_ERROR(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    HEDDLE_ERROR(cudaErrorNotPermitted, "operation not permitted"),
    HEDDLE_ERROR(cudaErrorNotSupported, "operation not supported"),
    HEDDLE_ERROR(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    HEDDLE_ERROR(cudaErrorStreamCaptureInvalidated,
                 "operation failed due to a previous error during capture"),
    HEDDLE_ERROR(cudaErrorStreamCaptureMerge, "operation would merge two captures"),
    HEDDLE_ERROR(cudaErrorStreamCaptureUnmatched, "the capture did not begin in this stream"),
    HEDDLE_ERROR(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    HEDDLE_ERROR(cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream"),
    HEDDLE_ERROR(cudaErrorStreamCaptureImplicit, "the legacy stream would depend on a capturing stream"),
    HEDDLE_ERROR(cudaErrorCapturedEvent, "the event was last recorded in a capturing stream"),
    HEDDLE_ERROR(cudaErrorStreamCaptureWrongThread, "the capture began in another thread"),
    HEDDLE_ERROR(cudaErrorGraphExecUpdateFailure, "the graph differs too much for an update"),
    HEDDLE_ERROR(cudaErrorUnknown, "unknown error"),
};
#undef HEDDLE_ERROR

thread_local cudaError_t last_error = cudaSuccess;

ErrorText text_of(cudaError_t error) {
  for (const ErrorText& text : kErrors) {
    if (text.error == error) return text;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

cudaError_t remember(cudaError_t error) { return last_error = error; }

void require_host_code() {
  if (in_kernel())
    fault(cudaErrorNotSupported, "launches and CUDA runtime calls inside kernels are not emulated.");
}

}  // namespace heddle::emulator

using namespace heddle::emulator;

cudaError_t cudaPeekAtLastError() {
  return sticky_error() != 0 ? static_cast<cudaError_t>(sticky_error()) : last_error;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }
