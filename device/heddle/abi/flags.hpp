// A round's flag is the low bits of its epoch, under a hash of its call.
#pragma once

#include <heddle/abi/collectives.hpp>
#include <heddle/abi/helpers.hpp>

namespace heddle::detail {

HEDDLE_ANYWHERE uint32_t fold(uint64_t value) {
  return static_cast<uint32_t>(value) + static_cast<uint32_t>(value >> 15) * 0x3c6fU +
         static_cast<uint32_t>(value >> 32) * 0x2545U;
}

/// The upper half of a call's flags. A difference in one field always changes it, for counts as long as it
/// lies within 15 bits. The scope is left out: members may mix scopes that plan alike.
HEDDLE_ANYWHERE uint32_t hash_of(const abi::Call& call, uint32_t element_bytes, const char* span) {
  const bool has_payload = abi::row_of(call.kind).has(abi::CollectiveRow::kPayload);
  uint32_t hash = static_cast<uint32_t>(call.kind) * 0x4f1bU + static_cast<uint32_t>(call.type) * 0x1d8dU +
                  static_cast<uint32_t>(call.op) * 0x6a09U + static_cast<uint32_t>(call.algorithm) * 0x0b67U +
                  static_cast<uint32_t>(call.route) * 0x510fU + (call.staged && has_payload ? 0x1f83U : 0) +
                  call.last_block * 0x5be1U + static_cast<uint32_t>(call.pe) * 0x428bU +
                  (call.type == abi::Type::other ? element_bytes * 0x2d4bU : 0) + fold(call.count);
  const bool moves = call.count != 0 || call.kind == abi::Kind::alltoallv;
  const auto offset = [&](uint64_t address) { return fold(address - number_of(span)); };
  if (moves && abi::shares_dst(call.kind, call.algorithm)) hash += offset(call.dst) * 0x7137U;
  if (moves && abi::shares_src(call.kind, call.algorithm)) hash += offset(call.src) * 0x35c1U;
  return hash << 17 | 1U << 16;
}

/// Whether the round after `epoch` scrubs its buffer, as each is twice in a turn of the flags.
HEDDLE_ANYWHERE bool scrubs_after(uint32_t epoch, uint32_t epoch_mask) {
  return (~epoch & (epoch_mask / 2 & ~1U)) == 0;
}

}  // namespace heddle::detail
