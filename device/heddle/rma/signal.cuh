// Signals: symmetric 64-bit words that a peer sets or adds to, alone or behind the data of a put.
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

HEDDLE_DEVICE void check(const Signal& signal, int pe, uint64_t heap_bytes) {
  const Access access = word_access(abi::Kind::signal, signal.address, pe);
  check(access, heap_bytes);
  if (kChecks && HEDDLE_UNLIKELY(signal.op != Signal::kSet && signal.op != Signal::kAdd)) {
    refuse(abi::Fault::invalid_operator, access, static_cast<uint64_t>(int64_t{signal.op}));
  }
}

HEDDLE_DEVICE void raise(const Signal& signal, int pe) {
  if (signal.op == Signal::kAdd) {
    apply<Update::add, false>(signal.address, signal.value, uint64_t{0}, pe);
  } else if (HEDDLE_UNLIKELY(!is_mapped(pe))) {
    apply<Update::set, false>(signal.address, signal.value, uint64_t{0}, pe);
  } else {
    instr::store_relaxed(on_pe(signal.address, pe), signal.value);
  }
}

}  // namespace detail

/// Signals `pe`, in no order with earlier puts unless a `fence` stands between.
HEDDLE_DEVICE void send_signal(Signal signal, int pe) {
  detail::check(signal, pe, detail::heap_bytes());
  detail::raise(signal, pe);
}

/// A put and then, once for the whole group, a signal. Whoever sees the signal sees this call's data.
template <class Group, class T>
HEDDLE_DEVICE void put_signal(Group group, T* dst, const T* src, size_t count, Signal signal, int pe) {
  detail::require_synchronising_group<Group>();
  const uint64_t heap_bytes = detail::heap_bytes();
  group.sync();  // any thread may have written the source
  detail::move(group, abi::Kind::put_signal, dst, src, detail::saturated_bytes(count, sizeof(T)), pe,
               heap_bytes);
  detail::check(signal, pe, heap_bytes);
  group.sync();  // all stores of the group come before the fence below
  if (group.rank() == 0) {
    instr::fence_release();  // the data before the signal; cumulative over the other threads' stores
    detail::raise(signal, pe);
  }
  group.sync();  // a later fence or quiet by any thread covers the signal
}

/// Reads a signal of this PE, and acquires the data behind it.
HEDDLE_DEVICE uint64_t fetch_signal(const uint64_t* address) {
  detail::check(detail::word_access(abi::Kind::signal, address, detail::state().my_pe));
  return instr::load_acquire(address);
}

}  // namespace heddle
