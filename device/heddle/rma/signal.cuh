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

HEDDLE_DEVICE void check(const Signal& signal, int pe) {
  const Access access = word_access(abi::Kind::signal, signal.address, pe);
  check(access);
  if (kChecks && HEDDLE_UNLIKELY(signal.op != Signal::kSet && signal.op != Signal::kAdd)) {
    refuse(abi::Fault::invalid_operator, access, static_cast<uint64_t>(int64_t{signal.op}));
  }
}

HEDDLE_LEAN_OUTLINE void check_out_of_line(Signal signal, int pe) { check(signal, pe); }

/// The heap size with which `check` passes, given a valid PE.
HEDDLE_DEVICE uint64_t heap_end(const Signal& signal) {
  const bool aligned = reinterpret_cast<uintptr_t>(signal.address) % sizeof(uint64_t) == 0;
  const bool known = any_of(signal.op == Signal::kSet, signal.op == Signal::kAdd);
  return heap_end(signal.address, sizeof(uint64_t), all_of(aligned, known));
}

/// `before()` runs once the way is chosen, so that only the access itself is left to follow a fence in it.
template <class RouteSet, class Before>
HEDDLE_DEVICE void raise(const Signal& signal, int pe, Before before) {
  uint64_t* const remote = ahead_of_time(on_pe(signal.address, pe));
  const bool adds = signal.op == Signal::kAdd;
  if (HEDDLE_UNLIKELY(adds ? !atomics_are_direct(pe) : !is_mapped(pe))) {
    before();
    atomic_by_proxy<RouteSet>(adds ? Update::add : Update::set, false, signal.address, sizeof(uint64_t),
                              signal.value, 0, pe);
  } else {
    before();
    if (adds) instr::atomic<instr::Atomic::add>(remote, signal.value);
    if (!adds) instr::store_relaxed(remote, signal.value);
  }
}

}  // namespace detail

/// Signals `pe`, in no order with earlier puts unless a `fence` stands between.
template <class RouteSet>
HEDDLE_DEVICE void send_signal(Signal signal, int pe, RouteSet /*routes*/) {
  detail::check(signal, pe);
  detail::raise<RouteSet>(signal, pe, [] {});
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
  if (HEDDLE_UNLIKELY(!detail::move_small<false>(group, dst, src, count, pe, detail::heap_end(signal)))) {
    RouteSet::kAll ? detail::check_out_of_line(signal, pe) : detail::check(signal, pe);
    detail::move_any<abi::Kind::put_signal, Group, RouteSet>(dst, src,
                                                             detail::saturated_bytes(count, sizeof(T)), pe);
  }
  group.sync();  // all stores of the group come before the fence below
  if (group.rank() == 0) {
    detail::raise<RouteSet>(signal, pe, [] {
      instr::fence_release();  // the data before the signal; cumulative over the other threads' stores
    });
  }
  group.sync();  // a later fence or quiet by any thread covers the signal
}

/// Reads a signal of this PE, and acquires the data behind it.
HEDDLE_DEVICE uint64_t fetch_signal(const uint64_t* address) {
  detail::check(detail::word_access(abi::Kind::signal, address, detail::state().my_pe));
  return instr::load_acquire(address);
}

}  // namespace heddle
