// The reductions that the switch does for the fabric route: which they are, and how a tile is pulled.
#pragma once

#include <heddle/primitives/pack.cuh>
#include <heddle/routes/staged_link.cuh>

namespace heddle::detail::engine {

/// What a kernel can leave to the switch. Narrow floats stay with the threads, since ptxas drops the fp32
/// accumulation of a pull.
enum class Pulls : uint8_t { nothing, bits, words, sums_of_words, sums_of_64_bits, sums_of_floats };

template <class T, class Op>
__host__ __device__ constexpr Pulls pulls_for() {
  if (!instr::kHasFabric || !is_builtin<Op>) return Pulls::nothing;
  // Heavy pulls would take a user's kernel to 200 registers. The stream kernels, whose operator is chosen as
  // they run, spill them, and a stack over 1 KiB makes the driver resize local memory at the launch. So they
  // then pull only sums of integers. Minima and maxima of 64 bits are never pulled.
  if (instr::kPullsAreHeavy && (operator_of<Op> != abi::Operator::other || is_float<T> || sizeof(T) == 1))
    return Pulls::nothing;
  if (type_of<T> == abi::Type::f32) return Pulls::sums_of_floats;
  if (!abi::is_integer(type_of<T>)) return Pulls::nothing;
  // The stream kernels combine bits as bytes.
  if (is_bitwise<Op> || sizeof(T) == 1) return Pulls::bits;
  if (sizeof(T) == 4) return instr::kPullsAreHeavy ? Pulls::sums_of_words : Pulls::words;
  return sizeof(T) == 8 ? Pulls::sums_of_64_bits : Pulls::nothing;
}

/// `none` if the threads are to combine.
HEDDLE_DEVICE instr::Operand pulled_as(Pulls pulls, Combination combination) {
  using instr::Operand;
  const Operand type = instr::fabric_operand(combination.type, combination.op);
  if (pulls == Pulls::bits && instr::is_bitwise(combination.op)) return Operand::b32;
  if (pulls == Pulls::words && (type == Operand::u32 || type == Operand::s32)) return type;
  const bool sums = pulls == Pulls::sums_of_words || pulls == Pulls::sums_of_64_bits ||
                    (pulls == Pulls::sums_of_floats && !state().deterministic);
  return sums && combination.op == abi::Operator::sum ? type : Operand::none;
}

/// What the switch is to combine.
struct Pulled {
  instr::Operand type;  ///< `none`: nothing
  abi::Operator op;
};

template <Pulls kPulls>
HEDDLE_DEVICE void pull(Pulled what, void* shared, instr::FabricAddress from, uint32_t bytes,
                        uint64_t* barrier) {
#define HEDDLE_PULL(pulls, operand, name)                                                              \
  if constexpr (kPulls == Pulls::pulls) {                                                              \
    if (what.type == instr::Operand::operand && what.op == abi::Operator::name)                        \
      instr::fabric_pullred<instr::Operand::operand, abi::Operator::name, instr::PartialSum::element>( \
          shared, from, bytes, barrier);                                                               \
  }
  // clang-format off
  HEDDLE_PULL(bits, b32, bit_and) HEDDLE_PULL(bits, b32, bit_or) HEDDLE_PULL(bits, b32, bit_xor)
  HEDDLE_PULL(words, u32, sum) HEDDLE_PULL(words, u32, min) HEDDLE_PULL(words, u32, max)
  HEDDLE_PULL(words, s32, min) HEDDLE_PULL(words, s32, max) HEDDLE_PULL(sums_of_words, u32, sum)
  HEDDLE_PULL(sums_of_64_bits, u64, sum) HEDDLE_PULL(sums_of_floats, f32, sum)
  // clang-format on
#undef HEDDLE_PULL
}

/// A warp's pull is a loop of loads that it waits for, so the whole warps share the rows.
template <Pulls kPulls, class Group>
HEDDLE_OUTLINE void pull_tile(Group group, Team team, Pulled what, const char* src, uint32_t bytes,
                              char* slot, uint64_t* barrier) {
  constexpr uint32_t kRow = kWarpSize * 16;
  const uint32_t share = ((bytes - 1) / kRow / (group.size() / kWarpSize) + 1) * kRow;
  const uint32_t first = group.rank() / kWarpSize * share;
  if (first < bytes) {
    const uint32_t own = length_within(first, share, bytes);
    if (group.rank() % kWarpSize == 0) instr::mbarrier_expect(barrier, own);
    instr::fence_async_shared();  // the threads have read the stage before the engine writes it
    Warp::sync();
    pull<kPulls>(what, slot + first, multicast_port_of(team).address(src + first), own, barrier);
    submit_fabric_operations();
  }
  group.sync();  // every issuer has booked and submitted, which must come before the phase can end
  if (group.rank() == 0) instr::mbarrier_arrive(barrier);
}

}  // namespace heddle::detail::engine
