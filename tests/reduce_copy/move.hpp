// One reduce-copy described at run time, and the kernels that carry such descriptions out.
#pragma once

#include <heddle/abi/call.hpp>
#include <span>

namespace heddle::test {

enum class SideKind : uint8_t { pointer, strided, indexed, team, multicast, multicasts };

inline constexpr int kMostAddresses = 9;

struct Side {
  int addresses;  ///< 1 for a pointer, a team or a multicast address
  int team;
  size_t offsets[kMostAddresses];  ///< bytes into the arena; equally spaced for `strided`
};

struct Move {
  int caller;  ///< a world PE
  Side sources;
  Side destinations;
  size_t count;
};

/// One instance of reduce_copy, reduce_to or copy_to.
struct Mover {
  const char* name;
  abi::Type type;    ///< of the scalars that make up an element
  abi::Operator op;  ///< none for a copy
  size_t element_bytes;
  size_t alignment;
  SideKind sources;
  SideKind destinations;
  abi::Scope scope;
  void (*kernel)(char* arena, const Move* moves, int count, int my_pe);
};

/// Every kind of side, as source and as destination; every group; several unroll factors.
std::span<const Mover> side_movers();
/// Types and operators, between addresses that are aligned independently.
std::span<const Mover> type_movers();
/// From a team's members, by one thread or whole warps.
std::span<const Mover> member_movers();
/// From one pointer, by whole warps, by ragged groups and by less than a warp.
std::span<const Mover> row_copiers();
std::span<const Mover> multicast_movers();

}  // namespace heddle::test
