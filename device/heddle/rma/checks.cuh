// The argument checks of one-sided calls.
#pragma once

#include <heddle/abi/overlap.hpp>
#include <heddle/routes/route_set.cuh>

namespace heddle::detail {

/// A one-sided call as its checks see it. Its symmetric side is `src` for a get and `dst` for all else.
struct Access {
  abi::Kind kind;
  abi::Scope scope;
  uint16_t alignment;  ///< that the symmetric side needs
  int pe;
  const void* dst;
  const void* src;
  uint64_t bytes;

  HEDDLE_DEVICE const void* symmetric() const { return kind == abi::Kind::get ? src : dst; }
  HEDDLE_DEVICE bool is_aligned() const { return (number_of(symmetric()) & (alignment - 1U)) == 0; }
  HEDDLE_DEVICE bool overlaps_itself() const {
    return all_of(pe == state().my_pe, dst != nullptr, src != nullptr, dst != src,
                  abi::overlap(number_of(dst), bytes, number_of(src), bytes));
  }
  HEDDLE_DEVICE bool is_well_formed() const { return all_of(is_aligned(), !overlaps_itself()); }
  /// Whether it stays on this PE, in global memory apart from the heap. A program for one GPU may do that.
  HEDDLE_DEVICE bool is_private() const {
    constexpr uint64_t kNearNull = 1 << 22;
    const uint64_t address = number_of(symmetric());
    return all_of(pe == state().my_pe, address >= kNearNull, instr::lies_in_global(address),
                  bytes < kBeyondAnyHeap,
                  !abi::overlap(address, bytes, number_of(state().local), state().span));
  }
};

[[noreturn]] HEDDLE_DEVICE void refuse(abi::Fault fault, const Access& access, uint64_t value) {
  abi::Call call = call_of(access.kind, access.scope, access.pe);
  call.count = access.bytes;
  call.dst = number_of(access.dst);
  call.src = number_of(access.src);
  fail(fault, call, -1, value);
}

/// Finds the rule that `access` breaks.
[[noreturn]] HEDDLE_DEVICE void explain(Access access) {
  using abi::Fault;
  const Fault outside = access.kind == abi::Kind::get ? Fault::src_outside_heap : Fault::dst_outside_heap;
  // Before init there are no PEs.
  const Fault fault = !is_pe(access.pe) ? Fault::pe_out_of_range
                      : !access.is_private() && !in_heap(access.symmetric(), access.bytes) ? outside
                      : !access.is_aligned()                                               ? Fault::misaligned
                                                                                           : Fault::overlap;
  refuse(fault, access,
         fault == Fault::pe_out_of_range ? static_cast<uint64_t>(state().n_pes)
         : fault == Fault::misaligned    ? access.alignment
                                         : access.bytes);
}

HEDDLE_DEVICE bool is_valid(const Access& access) {
  if (HEDDLE_UNLIKELY(!is_pe(access.pe))) return false;
  return access.bytes == 0 ||
         heap_reaches(heap_end(access.symmetric(), access.bytes, access.is_well_formed())) ||
         all_of(access.is_private(), access.is_well_formed());
}

HEDDLE_DEVICE void check(const Access& access) {
  if (kChecks && HEDDLE_UNLIKELY(!is_valid(access))) end_in<explain>(access);
}

/// The one test of a call on a word: it is valid, and a load or store reaches it.
/// With `kept_state()` as the `job`, a loop of calls reads the heap's size once, and keeps it in whole pages.
template <class T>
HEDDLE_DEVICE bool is_usual(const T* symmetric, int pe, const abi::State& job) {
  if constexpr (!kChecks) return is_near(pe, job);
  const auto page_of = [](uint64_t address) { return static_cast<uint32_t>(address >> abi::kHeapPageBits); };
  constexpr uint64_t kStrayBits = ~uint64_t{0} << (32 + abi::kHeapPageBits) | (sizeof(T) - 1);
  require_initialized();
  const uint32_t pages = page_of(instr::load_cached(&job.live->heap_bytes));
  return all_of(is_near(pe, job), (number_of(symmetric) & kStrayBits) == 0,
                page_of(number_of(symmetric)) - page_of(number_of(job.heap)) < pages);
}

/// As `on_pe`, in one instruction. For any `pe`, since `symmetric_of` undoes it.
template <class T>
HEDDLE_DEVICE T* word_on_pe(T* symmetric, int pe, const abi::State& job) {
  return instr::add_to_upper_half(symmetric, (static_cast<uint32_t>(pe) - job.my_pe) * job.pe_distance);
}
template <class T>
HEDDLE_DEVICE T* symmetric_of(T* remote, int pe) {
  return instr::add_to_upper_half(remote, (state().my_pe - static_cast<uint32_t>(pe)) * state().pe_distance);
}

/// The access of one thread to `count` whole words.
template <class T>
HEDDLE_DEVICE Access word_access(abi::Kind kind, const T* symmetric, int pe, uint64_t count = 1) {
  const bool is_get = kind == abi::Kind::get;
  return {kind,
          abi::Scope::thread,
          sizeof(T),
          pe,
          is_get ? nullptr : symmetric,
          is_get ? symmetric : nullptr,
          saturated_bytes(count, sizeof(T))};
}

template <class T>
[[noreturn]] HEDDLE_DEVICE void explain_word(abi::Kind kind, const T* symmetric, int pe) {
  explain(word_access(kind, symmetric, pe));
}

/// `check`, in the few registers that a caller has left beside its own values.
template <class T>
HEDDLE_DEVICE void check_word(abi::Kind kind, const T* symmetric, int pe) {
  if constexpr (!kChecks) return;
  symmetric = instr::as_base(symmetric);  // or a loop around the call holds parts of this test
  const Access access = word_access(kind, symmetric, pe);
  const auto is_in_heap = [&] {
    return number_of(symmetric) - number_of(state().heap) < instr::load_relaxed(&state().live->heap_bytes);
  };
  if (HEDDLE_UNLIKELY(!is_pe(pe) || !access.is_aligned() || (!is_in_heap() && !access.is_private())))
    end_in<explain_word<T>>(kind, symmetric, pe);
}

/// Ends the job unless a call that needs the network may take it.
template <class RouteSet>
HEDDLE_DEVICE void require_network(abi::Kind kind, abi::Scope scope, int pe) {
  if (RouteSet::kNetwork && state().network != nullptr) return;
  fail(state().network == nullptr ? abi::Fault::unreachable : abi::Fault::route_left_out,
       call_of(kind, scope, pe), -1, static_cast<uint64_t>(abi::Route::network));
}

}  // namespace heddle::detail
