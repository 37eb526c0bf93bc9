// One-sided calls to a PE whose heap this PE does not map.
#pragma once

#include <heddle/abi/update.hpp>
#include <heddle/rma/checks.cuh>

namespace heddle::detail {

[[noreturn]] HEDDLE_DEVICE void refuse_unreachable(abi::Kind kind, abi::Scope scope, int pe) {
  refuse(abi::Fault::unreachable, {kind, scope, 1, pe, nullptr, nullptr, 0}, 0);
}

template <class Group>
HEDDLE_DEVICE void put_unmapped(Group, void*, const void*, uint64_t, int pe) {
  refuse_unreachable(abi::Kind::put, Group::scope, pe);
}
template <class Group>
HEDDLE_DEVICE void get_unmapped(Group, void*, const void*, uint64_t, int pe) {
  refuse_unreachable(abi::Kind::get, Group::scope, pe);
}
HEDDLE_DEVICE void put_word_unmapped(void*, uint64_t, uint32_t, int pe) {
  refuse_unreachable(abi::Kind::put, abi::Scope::thread, pe);
}
HEDDLE_DEVICE uint64_t get_word_unmapped(const void*, uint32_t, int pe) {
  refuse_unreachable(abi::Kind::get, abi::Scope::thread, pe);
}
HEDDLE_DEVICE bool atomics_are_direct(int pe) { return is_mapped(pe); }
HEDDLE_DEVICE uint64_t atomic_by_proxy(abi::Update, bool, void*, uint32_t, uint64_t, uint64_t, int pe) {
  refuse_unreachable(abi::Kind::atomic, abi::Scope::thread, pe);
}
HEDDLE_DEVICE void order_unmapped() {}
HEDDLE_DEVICE void complete_unmapped() {}

}  // namespace heddle::detail
