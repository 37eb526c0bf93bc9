// One-sided calls to a PE whose heap this PE does not map: they take the network, where there is one.
#pragma once

#include <heddle/rma/checks.cuh>
#include <heddle/routes/network_transfer.cuh>

namespace heddle::detail {

HEDDLE_DEVICE void require_network(abi::Kind kind, abi::Scope scope, int pe) {
  if (state().network == nullptr)
    refuse(abi::Fault::unreachable, {kind, scope, 1, pe, nullptr, nullptr, 0}, 0);
}

template <class Group>
HEDDLE_DEVICE void put_unmapped(Group group, void* dst, const void* src, uint64_t bytes, int pe) {
  require_network(abi::Kind::put, Group::scope, pe);
  network::put(group, pe, offset_of(dst), src, bytes);
}

template <class Group>
HEDDLE_DEVICE void get_unmapped(Group group, void* dst, const void* src, uint64_t bytes, int pe) {
  require_network(abi::Kind::get, Group::scope, pe);
  network::get(group, pe, offset_of(src), dst, bytes);
}

HEDDLE_DEVICE void put_word_unmapped(void* dst, uint64_t value, uint32_t bytes, int pe) {
  require_network(abi::Kind::put, abi::Scope::thread, pe);
  network::put_word(pe, offset_of(dst), value, bytes);
}

HEDDLE_DEVICE uint64_t get_word_unmapped(const void* src, uint32_t bytes, int pe) {
  require_network(abi::Kind::get, abi::Scope::thread, pe);
  return network::get_word(pe, offset_of(src), bytes);
}

HEDDLE_DEVICE bool atomics_are_direct(int pe) { return state().network == nullptr && is_mapped(pe); }

HEDDLE_DEVICE uint64_t atomic_by_proxy(abi::Update update, bool want_result, void* word, uint32_t bytes,
                                       uint64_t value, uint64_t expected, int pe) {
  require_network(abi::Kind::atomic, abi::Scope::thread, pe);
  return network::atomic(pe, offset_of(word), update, bytes, value, expected, want_result);
}

/// The ring keeps the order of requests by itself.
HEDDLE_DEVICE void order_unmapped() {}

HEDDLE_DEVICE void complete_unmapped() {
  if (HEDDLE_UNLIKELY(state().network != nullptr)) network::quiet();
}

}  // namespace heddle::detail
