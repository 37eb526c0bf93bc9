// Failures and delays on request. HEDDLE_EMULATE_FAIL holds rules, split by ';':
//
//   NAME[,nth=N|nth=N+][,pe=P][,device=D][,handle=fabric][,error=NAME|CODE][,delay=MS]
//
// NAME is a driver call, `fabric` (an operation ends with an error report) or `any` (every driver call
// but those that give something back). A rule with a delay and no error only delays.
#pragma once

#include <string>

#include "emulator/machine/driver/call.hpp"

namespace heddle::emulator::machine {

inline constexpr const char* kFabricOperation = "fabric";

/// Counts the call, sleeps if a rule says so, and returns the code that it must fail with, or 0.
int injected_status(const Call& call);

/// Whether `name`, in any case, is a call that this driver has.
bool is_entry_point(const std::string& name);

}  // namespace heddle::emulator::machine
