// The description of one device call: what kernels record and what the host turns into words.
#pragma once

#include <heddle/abi/integers.hpp>

namespace heddle::abi {

// clang-format off
enum class Kind : uint8_t {
  none, sync, barrier, alltoall, alltoallv, alltoalls, broadcast, fcollect, reduce, reducescatter,
  reduce_to_root, round,
  put, get, put_signal, signal, atomic, wait, quiet, query, fabric, send, receive, dispatch, combine, global_exit
};
enum class Scope : uint8_t { thread, warp, block, warpgroup, grid, stream };
enum class Type : uint8_t { bytes, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, e4m3, e5m2, other,
                            complex_f32, complex_f64 };
enum class Operator : uint8_t { none, sum, prod, min, max, bit_and, bit_or, bit_xor, maxloc, average, premultiplied_sum, other,
                                sum_and_norm };
enum class Route : uint8_t { peer, multimem, fabric, bulk, network };
// clang-format on

HEDDLE_ABI_FUNCTION bool is_integer(Type type) { return type >= Type::i8 && type <= Type::u64; }
HEDDLE_ABI_FUNCTION bool is_complex(Type type) {
  return type == Type::complex_f32 || type == Type::complex_f64;
}
HEDDLE_ABI_FUNCTION bool is_bitwise(Operator op) {
  return op == Operator::bit_and || op == Operator::bit_or || op == Operator::bit_xor;
}
/// What collectives leave to the switch. Not fp8, which it cannot sum in fp32, and only some targets have.
/// Not the minimum or maximum of floats, since PTX does not say what it makes of a NaN.
HEDDLE_ABI_FUNCTION bool switch_reduces(Type type, Operator op) {
  const bool is_sum = op == Operator::sum || op == Operator::premultiplied_sum;
  if (!is_integer(type)) return is_sum && type >= Type::f16 && type <= Type::f64;
  return is_bitwise(op) || (type >= Type::i32 && (is_sum || op == Operator::min || op == Operator::max));
}

enum class Algorithm : uint8_t {
  flags,            ///< no payload: sync and barrier
  one_shot,         ///< through the mailbox, flag in the data
  two_shot,         ///< the same in two steps, over one slice per member
  direct,           ///< straight between the callers' buffers, between barriers
  pull,             ///< each member reads the sources and writes only its own destination
  values,           ///< through the mailbox, from and to the registers of each thread
  through_scratch,  ///< direct, between copies of the callers' buffers
  other,            ///< a program's own
};

struct alignas(8) Call {
  Kind kind;
  Scope scope;
  Type type;
  Operator op;
  Algorithm algorithm;
  Route route;
  bool staged;         ///< the caller gave shared memory
  uint8_t last_block;  ///< blocks of a grid-wide call, less one
  int32_t pe;          ///< the root of a collective, or the target of a one-sided call
  uint32_t epoch;      ///< the channel's epoch on entry: equal on members that are in the same call
  uint64_t count;      ///< elements
  uint64_t dst;        ///< addresses as the caller passed them
  uint64_t src;
};

}  // namespace heddle::abi
