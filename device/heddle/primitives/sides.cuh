// The sources or the destinations of a reduce-copy. A side has `size()` and `operator[]`, which gives a
// pointer or a Multicast address; a bare pointer or Multicast address serves as a side of one.
#pragma once

#include <heddle/core/team.cuh>
#include <heddle/primitives/multimem.cuh>

namespace heddle {
namespace detail {

template <class Address>
struct Single {
  Address address;
  HEDDLE_DEVICE static int size() { return 1; }
  HEDDLE_DEVICE Address operator[](int /*index*/) const { return address; }
};

/// Copies that lie `step` bytes apart.
template <class T>
struct Spread {
  T* first;
  int64_t step;
  int copies;
  HEDDLE_DEVICE int size() const { return copies; }
  HEDDLE_DEVICE T* operator[](int i) const {
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(first) +
                                static_cast<uint64_t>(step) * static_cast<uint32_t>(i));
  }
};

/// The copies of `count` members of a mapped team, from rank `first` on and round the end.
template <class T>
struct MemberCopies {
  T* symmetric;
  Members members;
  int first;
  int count;
  HEDDLE_DEVICE int size() const { return count; }
  HEDDLE_DEVICE T* operator[](int i) const {
    return members.on(first == 0 || first + i < members.size() ? first + i : first + i - members.size(),
                      symmetric);
  }
};

/// A function of an element's index, from `first` on. As a destination it also takes the unrounded value.
template <class Function>
struct FunctionSide {
  Function function;
  size_t first;
  HEDDLE_DEVICE static int size() { return 1; }
};
template <class Side>
inline constexpr bool kIsFunction = false;
template <class Function>
inline constexpr bool kIsFunction<FunctionSide<Function>> = true;

/// A pointer or a function, from some elements further on.
template <class T>
HEDDLE_DEVICE T* from(T* pointer, uint64_t elements) {
  return pointer + elements;
}
template <class Function>
HEDDLE_DEVICE FunctionSide<Function> from(Function function, uint64_t elements) {
  return {function, elements};
}
template <class Function>
HEDDLE_DEVICE FunctionSide<Function> from(FunctionSide<Function> side, uint64_t elements) {
  return {side.function, side.first + elements};
}

template <class Function>
struct Indexed {
  int copies;
  Function function;
  HEDDLE_DEVICE int size() const { return copies; }
  HEDDLE_DEVICE auto operator[](int i) const { return function(i); }
};

template <class Side>
HEDDLE_DEVICE Side as_side(Side side) {
  return side;
}
template <class T>
HEDDLE_DEVICE Single<T*> as_side(T* pointer) {
  return {pointer};
}
template <class T>
HEDDLE_DEVICE Single<Multicast<T>> as_side(Multicast<T> address) {
  return {address};
}

template <class Side>
inline constexpr bool kIsSingle = false;
template <class Address>
inline constexpr bool kIsSingle<Single<Address>> = true;

template <class T>
HEDDLE_DEVICE T* raw(T* pointer) {
  return pointer;
}
template <class T>
HEDDLE_DEVICE T* raw(Multicast<T> address) {
  return address.get();
}
template <class Address>
HEDDLE_DEVICE uint32_t low_bits(Address address) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(raw(address)));
}

/// `declval`, which clang's CUDA mode takes for a host function.
template <class T>
__device__ T& some();
template <class Side>
using ElementOf = meta::remove_cv_t<meta::remove_pointer_t<decltype(raw(some<Side>()[0]))>>;

/// The low bits in which any address of `side` differs from `reference`.
template <class Side>
HEDDLE_DEVICE uint32_t skew_of(const Side& side, uint32_t reference) {
  uint32_t skew = 0;
  HEDDLE_NO_UNROLL
  for (int i = 0; i < side.size(); ++i) skew |= low_bits(side[i]) ^ reference;
  return skew;
}
template <class T>
HEDDLE_DEVICE uint32_t skew_of(const Spread<T>& side, uint32_t reference) {
  return (low_bits(side.first) ^ reference) | (side.copies > 1 ? static_cast<uint32_t>(side.step) : 0);
}
template <class T>
HEDDLE_DEVICE uint32_t skew_of(const MemberCopies<T>& side, uint32_t reference) {
  return low_bits(side.symmetric) ^ reference;
}
template <class Function>
HEDDLE_DEVICE uint32_t skew_of(const FunctionSide<Function>& /*side*/, uint32_t /*reference*/) {
  return 0;
}

template <class T>
HEDDLE_DEVICE Multicast<T> on_switch(Team team, T* symmetric) {
  return Multicast<T>(reinterpret_cast<T*>(team.entry().multicast + offset_of(symmetric)));
}

HEDDLE_DEVICE Members members_for_address(Team team, const void* symmetric, bool needs_mapping) {
  abi::Call call = call_of(abi::Kind::query, abi::Scope::thread, -1);
  call.dst = number_of(symmetric);
  const Members members = members_of(team.on_channel(0), call);
  if constexpr (kChecks) {
    if (!in_heap(symmetric, 0)) fail(abi::Fault::dst_outside_heap, call, team.handle(), 0);
    if (HEDDLE_UNLIKELY(needs_mapping && !members.has(abi::kMapped)))
      fail(abi::Fault::unreachable, call, team.handle(), 0);
  }
  return members;
}

}  // namespace detail

/// `chunks` local chunks, `stride` elements apart.
template <class T>
HEDDLE_DEVICE detail::Spread<T> strided(T* first, ptrdiff_t stride, int chunks) {
  return {first, stride * static_cast<ptrdiff_t>(sizeof(T)), chunks};
}

/// `function(i)` for i below `count`: each a pointer, or each a Multicast address.
template <class Function>
HEDDLE_DEVICE detail::Indexed<Function> indexed(int count, Function function) {
  return {count, function};
}

/// Every member's copy of a symmetric address, in team order. The members must map each other.
template <class T>
HEDDLE_DEVICE detail::MemberCopies<T> over(Team team, T* symmetric) {
  const detail::Members members = detail::members_for_address(team, symmetric, true);
  return {symmetric, members, 0, members.size()};
}

/// The multicast address of `count` symmetric elements, or a null one where the team's collectives could not
/// use the switch for them either. `barrier` on that team orders it against the ordinary addresses.
template <class T>
HEDDLE_DEVICE Multicast<T> multicast(Team team, T* symmetric, size_t count = 1) {
  const detail::Members members = detail::members_for_address(team, symmetric, false);
  const bool bound = instr::kHasMultimem && members.has(abi::kMulticast) &&
                     detail::offset_of(symmetric) + count * sizeof(T) <= team.entry().multicast_end;
  return bound ? detail::on_switch(team, symmetric) : Multicast<T>(static_cast<T*>(nullptr));
}

}  // namespace heddle
