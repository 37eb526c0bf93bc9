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

/// Loaded apart from the check, so that a caller can have other loads in flight meanwhile.
HEDDLE_DEVICE uint64_t heap_bytes() {
  require_initialized();
  return kChecks ? state().live->heap_bytes : 0;
}

HEDDLE_DEVICE abi::Fault fault_of(const Access& access, uint64_t heap_bytes) {
  const auto dst = reinterpret_cast<uintptr_t>(access.dst);
  const auto src = reinterpret_cast<uintptr_t>(access.src);
  const bool is_get = access.kind == abi::Kind::get;
  const uintptr_t symmetric = is_get ? src : dst;
  const uint64_t offset = symmetric - reinterpret_cast<uintptr_t>(state().heap);
  if (static_cast<uint32_t>(access.pe) >= static_cast<uint32_t>(state().n_pes))
    return abi::Fault::pe_out_of_range;
  if (access.bytes == 0) return abi::Fault::none;
  if (offset > heap_bytes || access.bytes > heap_bytes - offset) {
    return is_get ? abi::Fault::src_outside_heap : abi::Fault::dst_outside_heap;
  }
  if ((symmetric & (access.alignment - 1U)) != 0) return abi::Fault::misaligned;
  const bool overlap =
      dst != 0 && src != 0 && dst != src && (dst - src < access.bytes || src - dst < access.bytes);
  return overlap && access.pe == state().my_pe ? abi::Fault::overlap : abi::Fault::none;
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
  __builtin_unreachable();
}

[[noreturn]] HEDDLE_OUTLINE void refuse(Access access, uint64_t heap_bytes) {
  const abi::Fault fault = fault_of(access, heap_bytes);
  refuse(fault, access,
         fault == abi::Fault::pe_out_of_range ? static_cast<uint64_t>(state().n_pes)
         : fault == abi::Fault::misaligned    ? access.alignment
                                              : access.bytes);
}

HEDDLE_DEVICE void check(const Access& access, uint64_t heap_bytes = detail::heap_bytes()) {
  if (kChecks && HEDDLE_UNLIKELY(fault_of(access, heap_bytes) != abi::Fault::none))
    refuse(access, heap_bytes);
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
