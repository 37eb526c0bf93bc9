#include "emulator/machine/driver/call.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>

#include "emulator/machine/driver/injection.hpp"
#include "emulator/machine/model.hpp"

namespace heddle::emulator::machine {
namespace {

std::atomic<bool> initialized{false};

struct StatusWords {
  CUresult status;
  const char* name;
  const char* text;
};

#define HEDDLE_STATUS(NAME, TEXT) \
  StatusWords { CUDA_##NAME, "CUDA_" #NAME, TEXT }
constexpr std::array kStatuses{
    HEDDLE_STATUS(SUCCESS, "no error"),
    HEDDLE_STATUS(ERROR_INVALID_VALUE, "invalid argument"),
    HEDDLE_STATUS(ERROR_OUT_OF_MEMORY, "out of memory"),
    HEDDLE_STATUS(ERROR_NOT_INITIALIZED, "initialization error"),
    HEDDLE_STATUS(ERROR_DEINITIALIZED, "driver shutting down"),
    HEDDLE_STATUS(ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    HEDDLE_STATUS(ERROR_INVALID_DEVICE, "invalid device ordinal"),
    HEDDLE_STATUS(ERROR_INVALID_CONTEXT, "invalid device context"),
    HEDDLE_STATUS(ERROR_OPERATING_SYSTEM, "an operating system call failed"),
    HEDDLE_STATUS(ERROR_INVALID_HANDLE, "invalid resource handle"),
    HEDDLE_STATUS(ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    HEDDLE_STATUS(ERROR_NOT_FOUND, "named symbol not found"),
    HEDDLE_STATUS(ERROR_NOT_READY, "device not ready"),
    HEDDLE_STATUS(ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    HEDDLE_STATUS(ERROR_ASSERT, "device-side assert triggered"),
    HEDDLE_STATUS(ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    HEDDLE_STATUS(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    HEDDLE_STATUS(ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    HEDDLE_STATUS(ERROR_DEVICE_UNAVAILABLE, "CUDA-capable device(s) is/are busy or unavailable"),
    HEDDLE_STATUS(ERROR_NOT_PERMITTED, "operation not permitted"),
    HEDDLE_STATUS(ERROR_NOT_SUPPORTED, "operation not supported"),
    HEDDLE_STATUS(ERROR_SYSTEM_NOT_READY, "system not yet initialized"),
    HEDDLE_STATUS(ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    HEDDLE_STATUS(ERROR_UNKNOWN, "unknown error"),
};
#undef HEDDLE_STATUS

const StatusWords* find_status(int status) {
  const auto* found = std::find_if(kStatuses.begin(), kStatuses.end(), [&](const StatusWords& entry) {
    return static_cast<int>(entry.status) == status;
  });
  return found == kStatuses.end() ? nullptr : found;
}

CUresult give_text(const char* text, const char** out) {
  if (out == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = text;
  return text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

const char* status_name(int status) {
  const StatusWords* found = find_status(status);
  return found != nullptr ? found->name : nullptr;
}

const char* status_text(int status) {
  const StatusWords* found = find_status(status);
  return found != nullptr ? found->text : nullptr;
}

void require_device(CUdevice device) {
  fail_unless(device >= 0 && device < model().devices, CUDA_ERROR_INVALID_DEVICE);
}

std::mutex& driver_mutex() {
  static std::mutex mutex;
  return mutex;
}

void begin_call(const Call& call) {
  fail_unless(initialized, CUDA_ERROR_NOT_INITIALIZED);
  const int injected = injected_status(call);
  fail_unless(injected == 0, static_cast<CUresult>(injected));
}

CUresult report(const Call& call, const Failure& failure) {
  if (!failure.reason.empty()) {
    (void)std::fprintf(stderr, "heddle emulator: PE %d: %s refused: %s\n", model().pe, call.name,
                       failure.reason.c_str());
  }
  return failure.status;
}

}  // namespace heddle::emulator::machine

using namespace heddle::emulator::machine;

CUresult cuInit(unsigned int flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (model().devices == 0) return CUDA_ERROR_NO_DEVICE;
  if (const int injected = injected_status({"cuInit"})) return static_cast<CUresult>(injected);
  initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = model().driver_version;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** text) { return give_text(status_name(error), text); }
CUresult cuGetErrorString(CUresult error, const char** text) { return give_text(status_text(error), text); }
