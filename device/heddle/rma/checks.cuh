// The argument checks of one-sided calls: one inline test, and an out-of-line search for what was wrong.
#pragma once

#include <heddle/groups.cuh>
#include <heddle/team.cuh>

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
};

/// `||` without its branches, as `all_of` is for `&&`.
template <class... Conditions>
HEDDLE_DEVICE bool any_of(Conditions... conditions) {
  return (static_cast<int>(conditions) | ...) != 0;
}

HEDDLE_DEVICE bool is_pe(int pe) { return static_cast<uint32_t>(pe) < static_cast<uint32_t>(state().n_pes); }

/// The size that the heap must have to hold `bytes` at `address`; beyond any heap unless `valid`. With the
/// other checks folded in like this, one comparison is all that waits for the load of the heap's size.
HEDDLE_DEVICE uint64_t heap_end(const void* address, uint64_t bytes, bool valid = true) {
  const uint64_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(state().heap);
  return all_of(valid, static_cast<int64_t>(offset) >= 0) ? offset + bytes : ~uint64_t{0};
}

HEDDLE_DEVICE abi::Fault fault_of(const Access& access) {
  const auto dst = reinterpret_cast<uintptr_t>(access.dst);
  const auto src = reinterpret_cast<uintptr_t>(access.src);
  const bool is_get = access.kind == abi::Kind::get;
  if (!is_pe(access.pe)) return abi::Fault::pe_out_of_range;  // also before init, when there are no PEs
  if (access.bytes == 0) return abi::Fault::none;
  if (heap_end(is_get ? access.src : access.dst, access.bytes) > state().live->heap_bytes) {
    return is_get ? abi::Fault::src_outside_heap : abi::Fault::dst_outside_heap;
  }
  if (((is_get ? src : dst) & (access.alignment - 1U)) != 0) return abi::Fault::misaligned;
  const bool overlap =
      dst != 0 && src != 0 && dst != src && (dst - src < access.bytes || src - dst < access.bytes);
  return access.pe == state().my_pe && overlap ? abi::Fault::overlap : abi::Fault::none;
}

HEDDLE_DEVICE abi::Call call_of(const Access& access) {
  abi::Call call{};
  call.kind = access.kind;
  call.scope = access.scope;
  call.pe = access.pe;
  call.count = access.bytes;
  call.dst = reinterpret_cast<uintptr_t>(access.dst);
  call.src = reinterpret_cast<uintptr_t>(access.src);
  return call;
}

[[noreturn]] HEDDLE_OUTLINE void refuse(abi::Fault fault, Access access, uint64_t value) {
  fail(fault, call_of(access), -1, value);
}

[[noreturn]] HEDDLE_OUTLINE void refuse(Access access) {
  const abi::Fault fault = fault_of(access);
  refuse(fault, access,
         fault == abi::Fault::pe_out_of_range ? static_cast<uint64_t>(state().n_pes)
         : fault == abi::Fault::misaligned    ? access.alignment
                                              : access.bytes);
}

HEDDLE_DEVICE void check(const Access& access) {
  if (kChecks && HEDDLE_UNLIKELY(fault_of(access) != abi::Fault::none)) refuse(access);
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

}  // namespace heddle::detail
