// Signals: symmetric 64-bit words that a peer sets or adds to, alone or behind the data of a put.
// Sending takes Routes as an optional last argument.
#pragma once

#include <heddle/rma/atomic.cuh>
#include <heddle/rma/transfer.cuh>

namespace heddle {

struct Signal {
  /// The values of NVSHMEM_SIGNAL_SET and NVSHMEM_SIGNAL_ADD.
  enum Op : int { kSet = 9, kAdd = 10 };  // NOLINT(performance-enum-size): holds whatever a C caller passed

  __host__ __device__ static constexpr Signal set(uint64_t* address, uint64_t value) {
    return {address, value, kSet};
  }
  __host__ __device__ static constexpr Signal add(uint64_t* address, uint64_t value) {
    return {address, value, kAdd};
  }

  uint64_t* address;
  uint64_t value;
  Op op;
};

namespace detail {

HEDDLE_DEVICE void raise_mapped(uint64_t* remote, uint64_t value, Signal::Op op) {
  if (op == Signal::kAdd) instr::atomic<instr::Atomic::add>(remote, value);
  if (op != Signal::kAdd) instr::store_relaxed(remote, value);
}

/// Whether the signal is a store or an atomic to a PE that is mapped.
HEDDLE_DEVICE bool needs_no_proxy(Signal::Op op) {
  return any_of(op == Signal::kSet, all_of(op == Signal::kAdd, !proxies_serve_atomics()));
}

HEDDLE_DEVICE Update update_of(Signal::Op op) { return op == Signal::kAdd ? Update::add : Update::set; }

HEDDLE_DEVICE void check_signal(uint64_t* symmetric, Signal::Op op, int pe) {
  const Access access = word_access(abi::Kind::signal, symmetric, pe);
  check_word(abi::Kind::signal, symmetric, pe);
  if (kChecks && op != Signal::kSet && op != Signal::kAdd)
    refuse(abi::Fault::invalid_operator, access, static_cast<uint64_t>(int64_t{op}));
}

template <class RouteSet>
HEDDLE_DEVICE void raise_anywhere(uint64_t* symmetric, uint64_t value, Signal::Op op, int pe) {
  check_signal(symmetric, op, pe);
  if ((op == Signal::kSet || !proxies_serve(symmetric)) && is_mapped(pe))
    return raise_mapped(on_pe(symmetric, pe), value, op);
  require_network<RouteSet>(abi::Kind::atomic, abi::Scope::thread, pe);
  network::atomic(pe, symmetric, update_of(op), sizeof value, value, 0, false);
}

/// With `kRelease`, all that the caller has written or synchronised with comes before the signal.
template <class RouteSet, bool kRelease>
HEDDLE_DEVICE void raise(const Signal& signal, int pe) {
  const bool usual = is_usual(signal.address, pe, state()) && needs_no_proxy(signal.op);
  uint64_t* const remote = kRelease ? instr::as_base(on_pe(signal.address, pe)) : on_pe(signal.address, pe);
  if constexpr (kRelease) instr::fence_release();
  if (HEDDLE_UNLIKELY(!usual))
    return inline_late<raise_anywhere<RouteSet>>(signal.address, signal.value, signal.op, pe);
  raise_mapped(remote, signal.value, signal.op);
}

// These two are the put of a `put_signal`. They tell whether the signal has gone with it, as it does with a
// short put to the network.

template <class Group, class RouteSet>
HEDDLE_DEVICE bool put_any_for_signal(void* dst, const void* src, uint64_t bytes, int pe, uint64_t* signal,
                                      uint64_t value, Signal::Op op) {
  check({abi::Kind::put_signal, Group::scope, 1, pe, dst, src, bytes});
  const bool joins =
      RouteSet::kNetwork && state().network != nullptr && bytes < abi::kLeastDirectBytes && !is_mapped(pe);
  if (!HEDDLE_UNLIKELY(joins)) {
    move_valid<false, Group, RouteSet>(dst, src, bytes, pe);
    return false;
  }
  if (Group{}.rank() >= kWarpSize) return true;
  check_signal(signal, op, pe);
  abi::Request request{offset_of(dst), value, offset_of(signal)};
  request.bytes = static_cast<uint32_t>(bytes);
  request.pe = static_cast<int16_t>(pe);
  request.opcode = abi::Opcode::signalled_put;
  request.update = update_of(op);
  network::put_with_signal(network::Crew(lanes_of(Group{})), request, static_cast<const char*>(src));
  return true;
}

template <class Group, class RouteSet>
HEDDLE_DEVICE bool put_for_signal(void* dst, const void* src, uint64_t bytes, int pe, uint64_t* signal,
                                  uint64_t value, Signal::Op op) {
  require_initialized();
  return !move_aligned<false>(movers_of(Group{}, bytes), dst, src, bytes, pe) &&
         call<RouteSet::kUnusual, put_any_for_signal<Group, RouteSet>>(dst, src, bytes, pe, signal, value,
                                                                       op);
}

}  // namespace detail

/// Signals `pe`, in no order with earlier puts unless a `fence` stands between.
template <class RouteSet>
HEDDLE_DEVICE void send_signal(Signal signal, int pe, RouteSet /*routes*/) {
  detail::raise<RouteSet, false>(signal, pe);
}
/// Static, since its routes are the file's.
[[maybe_unused]] static HEDDLE_DEVICE void send_signal(Signal signal, int pe) {
  send_signal(signal, pe, FileRoutes{});
}

/// A put and then, once for the whole group, a signal. Whoever sees the signal sees this call's data.
/// Costs a system fence.
template <class Group, class T, class RouteSet = FileRoutes>
HEDDLE_DEVICE void put_signal(Group group, T* dst, const T* src, size_t count, Signal signal, int pe,
                              RouteSet /*routes*/ = {}) {
  detail::require_synchronising_group<Group>();
  group.sync();  // any thread may have written the source
  const bool signalled = detail::transfer<detail::put_for_signal<Group, RouteSet>, RouteSet>(
      group, dst, src, count, pe, signal.address, signal.value, signal.op);
  group.sync();  // all stores of the group come before the release
  if (group.rank() == 0 && !signalled) detail::raise<RouteSet, true>(signal, pe);
  group.sync();  // a later fence or quiet by any thread covers the signal
}

/// Reads a signal of this PE, and acquires the data behind it.
HEDDLE_DEVICE uint64_t fetch_signal(const uint64_t* address) {
  detail::check(detail::word_access(abi::Kind::signal, address, detail::state().my_pe));
  return instr::load_acquire(address);
}

}  // namespace heddle
