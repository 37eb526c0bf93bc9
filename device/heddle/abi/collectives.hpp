// The one table of collectives, which the checks, the choice of algorithm, the hash and the reports all read.
#pragma once

#include <heddle/abi/call.hpp>

namespace heddle::abi {

/// The one way in which a collective's buffers may overlap.
enum class InPlace : uint8_t { never, same_address, src_in_dst, dst_in_src };

struct CollectiveRow {
  enum Trait : uint8_t {
    kPayload = 1,
    kRooted = 2,
    kReduces = 4,
    kSrcPerMember = 8,  ///< the source is one block of `count` elements for each member
    kDstPerMember = 16,
    kDirectReadsSrc = 32,  ///< the direct algorithm reads other members' sources, so those are symmetric
    kDirectWritesDst = 64,
  };

  const char* name;  ///< null if the kind is no collective
  int traits = 0;
  InPlace in_place = InPlace::never;

  HEDDLE_ABI_FUNCTION bool has(Trait trait) const { return (traits & trait) != 0; }
  /// Whether there is one message, which can be cut into a slice for each member.
  HEDDLE_ABI_FUNCTION bool has_one_message() const { return !has(kSrcPerMember) && !has(kDstPerMember); }
};

/// Static, or under -rdc its rows would be weak symbols, which kernels must load.
static HEDDLE_ABI_FUNCTION CollectiveRow row_of(Kind kind) {
  using Row = CollectiveRow;
  constexpr int kWrites = Row::kPayload | Row::kDirectWritesDst;
  constexpr int kExchanges = kWrites | Row::kSrcPerMember | Row::kDstPerMember;
  constexpr int kCombines = Row::kPayload | Row::kReduces | Row::kDirectReadsSrc;
  // clang-format off
  switch (kind) {
    case Kind::sync:           return {"sync"};
    case Kind::barrier:        return {"barrier"};
    case Kind::round:          return {"a round of the mailbox"};
    case Kind::alltoall:       return {"alltoall",       kExchanges};
    case Kind::alltoallv:      return {"alltoallv",      kExchanges};
    case Kind::alltoalls:      return {"alltoalls",      kExchanges};
    case Kind::broadcast:      return {"broadcast",      kWrites | Row::kRooted,         InPlace::same_address};
    case Kind::fcollect:       return {"fcollect",       kWrites | Row::kDstPerMember,   InPlace::src_in_dst};
    case Kind::reduce:         return {"reduce",         kCombines | kWrites,            InPlace::same_address};
    case Kind::reducescatter:  return {"reducescatter",  kCombines | Row::kSrcPerMember, InPlace::dst_in_src};
    case Kind::reduce_to_root: return {"reduce_to_root", kCombines | Row::kRooted,       InPlace::same_address};
    default:                   return {nullptr};
  }
  // clang-format on
}

/// Whether a call uses this PE's offset of a buffer on the other members, so that all must pass the same.
HEDDLE_ABI_FUNCTION bool shares_src(Kind kind, Algorithm algorithm) {
  return algorithm == Algorithm::pull ||
         (algorithm == Algorithm::direct && row_of(kind).has(CollectiveRow::kDirectReadsSrc));
}
HEDDLE_ABI_FUNCTION bool shares_dst(Kind kind, Algorithm algorithm) {
  return algorithm == Algorithm::direct && row_of(kind).has(CollectiveRow::kDirectWritesDst);
}

}  // namespace heddle::abi
