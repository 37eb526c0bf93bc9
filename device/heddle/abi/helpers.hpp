// Small functions that kernels and the host both use.
#pragma once

#include <heddle/abi/call.hpp>

namespace heddle::detail {

HEDDLE_ANYWHERE uint64_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

/// `count * size`, held at a value that no heap reaches and that a team's size can still multiply.
inline constexpr uint64_t kBeyondAnyHeap = uint64_t{1} << 52;
HEDDLE_ANYWHERE uint64_t saturated_bytes(uint64_t count, uint64_t size) {
  return count < kBeyondAnyHeap / size ? count * size : kBeyondAnyHeap;
}

/// `Call::pe` of a one-sided call that reaches every member of a team.
inline constexpr int kWholeTeam = -0x7fffffff - 1;

/// A call of which only the kind is known.
HEDDLE_ANYWHERE abi::Call call_of(abi::Kind kind, abi::Scope scope = abi::Scope::thread, int pe = 0) {
  abi::Call call{};
  call.kind = kind;
  call.scope = scope;
  call.pe = pe;
  return call;
}

template <class T>
HEDDLE_ANYWHERE T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
HEDDLE_ANYWHERE T greatest(T a, T b) {
  return a < b ? b : a;
}

/// `&&` and `||` without their branches, each of which would add to a small call's latency.
template <class... Conditions>
HEDDLE_ANYWHERE bool all_of(Conditions... conditions) {
  return (static_cast<int>(conditions) & ...) != 0;
}
template <class... Conditions>
HEDDLE_ANYWHERE bool any_of(Conditions... conditions) {
  return (static_cast<int>(conditions) | ...) != 0;
}

}  // namespace heddle::detail
