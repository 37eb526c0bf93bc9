// How a short kernel sums one pack of each member.
#pragma once

#include <heddle/primitives/reduce_copy.cuh>

#include "host/kernels/collectives/short_call.hpp"

namespace heddle::host {

/// What members that do not exist add. A branch would put their loads behind the others' sums.
template <class T>
HEDDLE_DEVICE detail::Pack<kPackBytes> minus_zeros() {
  constexpr uint32_t kSigns = sizeof(T) == 4 ? 0x80000000 : 0x80008000;
  const uint32_t words[] = {kSigns, kSigns, kSigns, kSigns};
  return instr::bit_cast<detail::Pack<kPackBytes>>(words);
}

template <class T, int kCount>
HEDDLE_DEVICE detail::Pack<kPackBytes> sum_of(const detail::Pack<kPackBytes> (&packs)[kCount]) {
  Sum sum;
  detail::Accumulator<T, Sum, detail::Pack<kPackBytes>> total;
  total.start(packs[0]);
  HEDDLE_UNROLL
  for (int member = 1; member < kCount; ++member) total.add(sum, packs[member]);
  return total.result();
}

}  // namespace heddle::host
