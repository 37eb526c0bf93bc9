// The sources or the destinations of a reduce-copy. A side has `size()` and `operator[]`, which gives a
// pointer or a Multicast address; a bare pointer or Multicast address serves as a side of one.
#pragma once

#include <heddle/primitives/multimem.cuh>
#include <heddle/team.cuh>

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
struct Members {
  T* symmetric;
  Team team;
  int first;
  int count;
  HEDDLE_DEVICE int size() const { return count; }
  HEDDLE_DEVICE T* operator[](int i) const {
    const TeamShape shape = team.shape();
    return on_pe(symmetric, team.pe(shape, first + i - (first + i < shape.size ? 0 : shape.size)));
  }
};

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

template <class Side>
using ElementOf = meta::remove_cv_t<meta::remove_pointer_t<decltype(raw(meta::declval<Side>()[0]))>>;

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
HEDDLE_DEVICE uint32_t skew_of(const Members<T>& side, uint32_t reference) {
  return low_bits(side.symmetric) ^ reference;
}

template <class T>
HEDDLE_DEVICE Multicast<T> on_switch(Team team, T* symmetric) {
  return Multicast<T>(reinterpret_cast<T*>(team.entry().multicast + offset_of(symmetric)));
}

HEDDLE_DEVICE void check_team_address(Team team, const void* symmetric, bool needs_mapping) {
  if constexpr (kChecks) {
    require_initialized();
    const abi::Fault fault = !team.valid()            ? abi::Fault::invalid_team
                             : !in_heap(symmetric, 0) ? abi::Fault::dst_outside_heap
                             : needs_mapping && (team.entry().routes & abi::kMapped) == 0
                                 ? abi::Fault::unreachable
                                 : abi::Fault::none;
    if (HEDDLE_UNLIKELY(fault != abi::Fault::none)) {
      abi::Call call{};
      call.kind = abi::Kind::query;
      call.pe = -1;
      call.dst = reinterpret_cast<uintptr_t>(symmetric);
      fail(fault, call, team.handle(), 0);
    }
  }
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
HEDDLE_DEVICE detail::Members<T> over(Team team, T* symmetric) {
  detail::check_team_address(team, symmetric, true);
  return {symmetric, team, 0, team.size()};
}

/// The multicast address of `count` symmetric elements, or a null one where the team's collectives could not
/// use the switch for them either. `barrier` on that team orders it against the ordinary addresses.
template <class T>
HEDDLE_DEVICE Multicast<T> multicast(Team team, T* symmetric, size_t count = 1) {
  detail::check_team_address(team, symmetric, false);
  const bool bound = instr::kHasMultimem && (team.entry().routes & abi::kMulticast) != 0 &&
                     detail::offset_of(symmetric) + count * sizeof(T) <= team.entry().multicast_end;
  return bound ? detail::on_switch(team, symmetric) : Multicast<T>(static_cast<T*>(nullptr));
}

}  // namespace heddle
