// The parts of a Session's reductions that depend on the type: forms, identities, and pull-reduce in
// software.
#pragma once

#include <heddle/fabric/target.cuh>
#include <heddle/primitives/pack.cuh>

namespace heddle::fabric {

/// Whether `Session::reduce` takes `Op` on `T`. The answer is the same on both engines.
template <class T, class Op>
inline constexpr bool reduce_supported =
    instr::fabric_has_red(instr::fabric_operand(type_of<T>, operator_of<Op>));

}  // namespace heddle::fabric

namespace heddle::detail::engine {

template <class T, class Op>
HEDDLE_DEVICE auto combine_for() {
  static_assert(
      fabric::reduce_supported<T, Op>,
      "the fabric lacks this operator for this type. It has Sum, Min and Max for 32- and 64-bit integers, "
      "half and bf16; Sum for float and double; And, Or and Xor for integers");
  if constexpr (fabric::reduce_supported<T, Op>) {
    return Combine<instr::fabric_operand(type_of<T>, operator_of<Op>), operator_of<Op>>{};
  } else {
    return Overwrite{};  // only so that the message above is the only one
  }
}

/// The integer that `Op` leaves every other unchanged with.
template <class T, class Op>
HEDDLE_DEVICE constexpr T identity_of() {
  using Bits = instr::Word<sizeof(T)>;
  constexpr auto kOnes = static_cast<Bits>(~Bits{0});
  constexpr auto kGreatest = static_cast<Bits>(meta::is_signed_v<T> ? kOnes >> 1 : kOnes);
  if constexpr (operator_of<Op> == abi::Operator::bit_and) return static_cast<T>(kOnes);
  if constexpr (operator_of<Op> == abi::Operator::min) return static_cast<T>(kGreatest);
  if constexpr (operator_of<Op> == abi::Operator::max) return static_cast<T>(kOnes ^ kGreatest);
  return T{0};
}

/// A warp combines the members' copies in rank order, 512 bytes at a time. What it cannot load through a
/// pointer it fetches into the place where the result will go.
template <class T, class Op>
HEDDLE_DEVICE void pull_reduce_in_software(fabric::Workspace* space, const Operation& operation,
                                           const Ports& ports, char* shared, Op op) {
  using Word = Pack<16>;
  constexpr uint32_t kChunk = kWarpSize * sizeof(Word);
  const auto bytes = static_cast<uint32_t>(operation.bytes);
  const auto* src = static_cast<const char*>(operation.symmetric);
  const uint32_t chunk = Warp::size() == kWarpSize ? kChunk : Warp::size() * uint32_t{sizeof(Word)};
  HEDDLE_NO_UNROLL
  for (uint32_t first = 0; first < bytes; first += chunk) {
    const uint32_t mine = first + Warp::rank() * uint32_t{sizeof(Word)};
    Accumulator<T, Op, Word> total{};
    HEDDLE_NO_UNROLL
    for (int member = 0; member < Team(operation.team).size(); ++member) {
      const Port port = ports.member(member);
      const bool mapped = is_mapped(port.pe);
      if (!mapped) {
        Warp::sync();  // the last member's bytes have been read
        if (Warp::rank() == 0) {
          const uint32_t length = length_within(first, chunk, bytes);
          begin_alone(space, length);
          instr::fence_async_shared();
          get_on(&space->lone_barrier, shared + first, port, src + first, length);
          end_alone(space);
        }
        Warp::sync();
      }
      if (mine >= bytes) continue;
      const Word word =
          instr::load(reinterpret_cast<const Word*>(mapped ? on_pe(src + mine, port.pe) : shared + mine));
      if (member == 0) {
        total.start(word);
      } else {
        total.add(op, word);
      }
    }
    if (mine < bytes) *reinterpret_cast<Word*>(shared + mine) = total.result();
  }
}

template <class T, class Op>
inline constexpr instr::Operand kPulledAs = instr::fabric_operand(type_of<T>, operator_of<Op>);
/// ptxas 13.3 and 13.4 take `.acc::` on this instruction and emit the code of a plain sum.
template <class T, class Op, Accumulation Sums>
inline constexpr bool kSwitchPulls =
    instr::partial_sum_for(kPulledAs<T, Op>, operator_of<Op>, Sums) == instr::PartialSum::element &&
    instr::fabric_has_pullred(kPulledAs<T, Op>, instr::PartialSum::element);

template <class T, class Op>
HEDDLE_DEVICE void pull_by_switch(fabric::Workspace* space, const Operation& operation, Port port,
                                  T* shared) {
  const auto bytes = static_cast<uint32_t>(operation.bytes);
  instr::fence_async_shared();
  track_warp(space, bytes, [&](uint64_t* barrier) {
    instr::fabric_pullred<kPulledAs<T, Op>, operator_of<Op>, instr::PartialSum::element>(
        shared, port.address(operation.symmetric), bytes, barrier);
  });
}

template <Accumulation Sums, class T, class Op>
HEDDLE_DEVICE void pull_reduce(fabric::Workspace* space, const Operation& operation, T* shared, Op op) {
  const Ports ports(operation, operation.end());
  if constexpr (kSwitchPulls<T, Op, Sums>) {
    if (ports.multicast() && Warp::size() == kWarpSize && !(is_float<T> && state().deterministic))
      return pull_by_switch<T, Op>(space, operation, ports[0], shared);
  }
  pull_reduce_in_software<T>(space, operation, ports, reinterpret_cast<char*>(shared), op);
}

}  // namespace heddle::detail::engine
