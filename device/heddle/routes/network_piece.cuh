// A piece of a reduction over the network, and the loops that combine it. They are all that has the
// element's type, so a file has the rest of the route's code once. The bus is the limit, so they are plain.
#pragma once

#include <heddle/primitives/reduce_copy.cuh>

namespace heddle::detail::network {

/// Combines the partial result so far, if any, with the operands in order.
struct Piece {
  const char* first_operand;
  uint64_t operand_step;
  const int16_t* operand_pes;  ///< if not null, operand i is this many steps on: its PE less this one
  int operands;
  uint32_t elements;
  char* partials;  ///< in the ring, as the Wide type; written in place
  bool resumes;
  char* result;  ///< null to leave a partial one
  Lanes<false> lanes;

  HEDDLE_DEVICE const char* operand(int i) const {
    return first_operand +
           operand_step * static_cast<int64_t>(operand_pes ? operand_pes[i] - state().my_pe : i);
  }
};

template <class T, class P, class Op>
HEDDLE_DEVICE void combine_packs_of(const Piece& piece, uint32_t first, uint32_t end, Op& op) {
  using Partial = WidePack<T, Op, P>;
  HEDDLE_NO_UNROLL
  for (uint32_t i = first + piece.lanes.rank; i < end; i += piece.lanes.size) {
    Accumulator<T, Op, P> total;
    // Two ifs in place of an else would cost the calling kernel registers.
    if (piece.resumes) {
      total.resume(op, load_pack<Partial, Op>(piece.partials, i * sizeof(Partial)));
    } else {
      total.start(load_pack<P, Op>(piece.operand(0), i * sizeof(P)));
    }
    HEDDLE_NO_UNROLL
    for (int operand = piece.resumes ? 0 : 1; operand < piece.operands; ++operand)
      total.add(op, load_pack<P, Op>(piece.operand(operand), i * sizeof(P)));
    if (piece.result == nullptr) {
      store_pack(piece.partials, i * sizeof(Partial), total.partial());
    } else {
      store_pack(piece.result, i * sizeof(P), total.result());
    }
  }
}

template <class T, class Op>
HEDDLE_DEVICE void combine(const Piece& piece, Op& op) {
  uint32_t packed = 0;
  if constexpr (kFitsOneWord<T>) {
    constexpr uint32_t kInPack = 16 / sizeof(T);
    const bool aligned =
        (low_bits(piece.first_operand) | low_bits(piece.partials) | low_bits(piece.result)) % 16 == 0;
    packed = aligned ? piece.elements / kInPack * kInPack : 0;
    combine_packs_of<T, Pack<16>>(piece, 0, packed / kInPack, op);
  }
  combine_packs_of<T, ElementPack<T>>(piece, packed, piece.elements, op);
}

}  // namespace heddle::detail::network
