// Makes a Mover from template arguments.
#pragma once

#include <heddle/primitives/reduce_copy.cuh>
#include <type_traits>

#include "tests/reduce_copy/move.hpp"

namespace heddle::test {

/// Stands for the operator in a `copy_to`.
struct Copy {};

template <SideKind kKind, class T>
__device__ auto make_side(char* arena, const Side& side, size_t count) {
  const auto at = [arena, &side](int i) { return reinterpret_cast<T*>(arena + side.offsets[i]); };
  if constexpr (kKind == SideKind::pointer) {
    return at(0);
  } else if constexpr (kKind == SideKind::strided) {
    return strided(at(0), side.addresses > 1 ? at(1) - at(0) : 0, side.addresses);
  } else if constexpr (kKind == SideKind::indexed) {
    return indexed(side.addresses, at);
  } else if constexpr (kKind == SideKind::team) {
    return over(side.team, at(0));
  } else if constexpr (kKind == SideKind::multicast) {
    return multicast(side.team, at(0), count);
  } else {
    return indexed(side.addresses, [at, &side, count](int i) { return multicast(side.team, at(i), count); });
  }
}

template <class T, class Op, SideKind kFrom, SideKind kTo, class Group, int kUnroll>
__global__ void carry_out(char* arena, const Move* moves, int count, int my_pe) {
  for (int i = 0; i < count; ++i) {
    const Move& move = moves[i];
    if (move.caller != my_pe) continue;
    const auto sources = make_side<kFrom, const T>(arena, move.sources, move.count);
    const auto destinations = make_side<kTo, T>(arena, move.destinations, move.count);
    if constexpr (std::is_same_v<Op, Copy>) {
      copy_to<kUnroll>(Group{}, sources, destinations, move.count);
    } else if constexpr (kTo == SideKind::pointer) {
      reduce_to<kUnroll>(Group{}, sources, destinations, move.count, Op{});
    } else {
      reduce_copy<kUnroll>(Group{}, sources, destinations, move.count, Op{});
    }
  }
}

template <class T, class Op, SideKind kFrom, SideKind kTo, class Group = Block, int kUnroll = 0>
constexpr Mover mover(const char* name, abi::Type type, abi::Operator op) {
  return {name,      type,         op,
          sizeof(T), alignof(T),   kFrom,
          kTo,       Group::scope, carry_out<T, Op, kFrom, kTo, Group, kUnroll>};
}

#define MOVER(type, op, ...) mover<__VA_ARGS__>(#__VA_ARGS__, abi::Type::type, abi::Operator::op)

}  // namespace heddle::test
