// Sync and barrier: one round of flags.
#pragma once

#include <heddle/algorithms/collective.cuh>

namespace heddle::detail {

struct Flags : Unnamed {
  static constexpr abi::Algorithm id = abi::Algorithm::flags;

  template <class Rounds, class C>
  HEDDLE_DEVICE static void run(Rounds& rounds, const C& /*c*/) {
    rounds.next_round();
    rounds.finish_with_flags(C::kKind == abi::Kind::barrier);
  }
};

}  // namespace heddle::detail
