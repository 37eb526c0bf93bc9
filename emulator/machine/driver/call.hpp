// The frame around every driver entry point: initialisation check, injected failures, refusals by name.
#pragma once

#include <cuda.h>

#include <mutex>
#include <string>

#include "emulator/machine/words.hpp"

namespace heddle::emulator::machine {

/// Thrown inside a driver call. A `reason` means that the caller broke a rule, and is printed.
struct Failure {
  CUresult status;
  std::string reason;
};

template <class... Parts>
void require(bool rule, Parts... reason) {
  if (!rule) throw Failure{CUDA_ERROR_INVALID_VALUE, words(reason...)};
}
/// An answer that a correct program may get, such as NOT_SUPPORTED: it is returned without a message.
inline void fail_unless(bool condition, CUresult status) {
  if (!condition) throw Failure{status, {}};
}
void require_device(CUdevice device);

/// What the rules of HEDDLE_EMULATE_FAIL can select a call by.
struct Call {
  const char* name;
  int device = -1;  ///< negative: that of the current context
  bool fabric_handle = false;
};

/// Guards all driver state of this process.
std::mutex& driver_mutex();
void begin_call(const Call& call);
CUresult report(const Call& call, const Failure& failure);

/// For calls that may block, or that touch no driver state.
template <class Body>
CUresult unlocked_call(const Call& call, Body body) {
  try {
    begin_call(call);
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    return report(call, failure);
  }
}

template <class Body>
CUresult driver_call(const Call& call, Body body) {
  return unlocked_call(call, [&] {
    const std::scoped_lock lock(driver_mutex());
    body();
  });
}

/// Stores a call's result through the caller's pointer.
template <class Out, class Value>
void answer(Out* out, const Value& value) {
  require(out != nullptr, "the pointer for the result is null");
  *out = value;
}

/// The name and the description of a status, or null.
const char* status_name(int status);
const char* status_text(int status);

}  // namespace heddle::emulator::machine
