// Runs a function inline, or apart: compiled once in the file, and called.
#pragma once

#include <heddle/instructions/config.cuh>

namespace heddle::detail {

enum class Build : uint8_t {
  in_line,
  apart,
  lean,  ///< apart, and within 32 registers
};

template <auto kFunction, class... Arguments>
HEDDLE_OUTLINE auto call_apart(Arguments... arguments) {
  return kFunction(arguments...);
}
template <auto kFunction, class... Arguments>
HEDDLE_LEAN_OUTLINE auto call_lean(Arguments... arguments) {
  return kFunction(arguments...);
}

/// The arguments go by value. What a pointer among them points to stays on the stack, and so takes no
/// registers from the function's own work.
template <Build kBuild, auto kFunction, class... Arguments>
HEDDLE_DEVICE auto call(Arguments... arguments) {
  if constexpr (kBuild == Build::in_line) return kFunction(arguments...);
  if constexpr (kBuild == Build::apart) return call_apart<kFunction>(arguments...);
  if constexpr (kBuild == Build::lean) return call_lean<kFunction>(arguments...);
}

}  // namespace heddle::detail
