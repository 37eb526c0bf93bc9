// Puts and gets over the network. The kernel itself copies between the caller's memory and the ring, so
// that memory may be of any kind. A message is cut into chunks, which the group's warps take in turn.
#pragma once

#include <heddle/instructions/shuffle.cuh>
#include <heddle/primitives/reduce_copy.cuh>
#include <heddle/routes/network_ring.cuh>

namespace heddle::detail::network {

/// The threads of a group that share a reservation: a warp, which needs no shared memory to agree.
class Crew {
 public:
  template <bool kAlone>
  HEDDLE_DEVICE explicit Crew(Lanes<kAlone> group) : place_(group.size << 16 | group.rank) {}

  HEDDLE_DEVICE uint32_t index() const { return (place_ & 0xffff) / kWarpSize; }
  HEDDLE_DEVICE uint32_t crews() const { return ((place_ >> 16) + kWarpSize - 1) / kWarpSize; }
  HEDDLE_DEVICE uint32_t rank() const { return place_ % kWarpSize; }
  HEDDLE_DEVICE uint32_t size() const {
    const uint32_t from_first = (place_ >> 16) - index() * kWarpSize;
    return from_first < kWarpSize ? from_first : kWarpSize;
  }
  HEDDLE_DEVICE void sync() const {
    if (size() > 1) instr::sync_warp(lanes());
  }

  HEDDLE_DEVICE uint64_t reserve(uint32_t units) const {
    const uint64_t position = rank() == 0 ? network::reserve(units) : 0;
    sync();  // the units' last use comes before any lane's writes
    return size() > 1 ? instr::from_first_lane(lanes(), position) : position;
  }

  /// A chunk size that gives every crew a part of `bytes`, unless that would not be worth a message.
  HEDDLE_DEVICE uint32_t chunk_bytes(uint64_t bytes) const {
    constexpr uint32_t kStep = 32U << 10;
    const uint32_t whole = abi::kChunkBytes * crews();
    return bytes >= whole ? abi::kChunkBytes : (static_cast<uint32_t>(bytes) / crews() / kStep + 1) * kStep;
  }

 private:
  HEDDLE_DEVICE uint32_t lanes() const { return 0xffffffffU >> (kWarpSize - size()); }
  uint32_t place_;
};

/// Data lies in the ring as misaligned as in the caller's memory, so that it moves in whole packs.
HEDDLE_DEVICE uint32_t skew_of(const void* address) { return reinterpret_cast<uintptr_t>(address) % 64; }
HEDDLE_DEVICE uint32_t units_for(uint32_t bytes) { return (bytes + abi::kUnitBytes - 1) / abi::kUnitBytes; }
HEDDLE_DEVICE uint32_t data_at(uint64_t position) { return position % abi::kRingUnits * abi::kUnitBytes; }

/// Between addresses of equal skew. Far lighter in registers than reduce-copy, and the bus is the limit.
HEDDLE_DEVICE void copy_packs(Crew crew, char* dst, const char* src, uint32_t bytes) {
  using Pack = instr::Word16;
  constexpr uint32_t kPack = sizeof(Pack);
  const uint32_t to_boundary = (0 - skew_of(src)) % kPack;
  const uint32_t head = to_boundary < bytes ? to_boundary : bytes;
  const uint32_t body = (bytes - head) / kPack * kPack;
  HEDDLE_NO_UNROLL
  for (uint32_t loose = crew.rank(); loose < bytes - body; loose += crew.size()) {
    const uint32_t at = loose < head ? loose : loose + body;
    instr::store(dst + at, instr::load(src + at));
  }
  const uint32_t row = crew.size() * kPack;
  HEDDLE_NO_UNROLL
  for (uint32_t at = head + crew.rank() * kPack; at < head + body; at += 2 * row) {
    const bool two = at + row < head + body;
    const Pack first = instr::load(reinterpret_cast<const Pack*>(src + at));
    const Pack second = two ? instr::load(reinterpret_cast<const Pack*>(src + at + row)) : Pack{};
    instr::store(reinterpret_cast<Pack*>(dst + at), first);
    if (two) instr::store(reinterpret_cast<Pack*>(dst + at + row), second);
  }
}

/// What is left of one crew's put or get. It lives on the stack, which leaves the registers to the caller.
struct Transfer {
  Crew crew;
  int pe;
  uint64_t offset;
  char* local;
  uint64_t bytes;
  uint32_t chunk = 0;  ///< 0 before the first

  /// Moves on to the crew's next chunk and gives its size, which is 0 at the end.
  HEDDLE_DEVICE uint32_t advance() {
    const bool first = chunk == 0;
    if (first) chunk = crew.chunk_bytes(bytes);
    const uint32_t skip = chunk * (first ? crew.index() : crew.crews());
    if (skip >= bytes) return 0;
    offset += skip;
    local += skip;
    bytes -= skip;
    return bytes < chunk ? static_cast<uint32_t>(bytes) : chunk;
  }
};

/// Takes the crew's next chunk through the ring. False when there is none.
template <abi::Opcode kErrand>
HEDDLE_LEAN_OUTLINE bool move_next(Transfer& rest) {
  const uint32_t bytes = rest.advance();
  if (bytes == 0) return false;
  const uint32_t units = units_for(skew_of(rest.local) + bytes);
  const uint64_t position = rest.crew.reserve(units);
  const uint32_t data = data_at(position) + skew_of(rest.local);
  if constexpr (kErrand == abi::Opcode::put) {
    copy_packs(rest.crew, ring().data + data, rest.local, bytes);
    rest.crew.sync();  // every lane's copy before the release that follows
  }
  if (rest.crew.rank() == 0) post(position, units, kErrand, rest.pe, rest.offset, data, bytes);
  if constexpr (kErrand == abi::Opcode::get) {
    if (rest.crew.rank() == 0) await_answer(position);
    rest.crew.sync();  // hands the answer to the other lanes
    copy_packs(rest.crew, rest.local, ring().data + data, bytes);
    rest.crew.sync();  // every lane's copy before the release that follows
    if (rest.crew.rank() == 0) give_up(position);
  }
  return true;
}

// Every thread of `group` calls these two. Neither syncs the group, which the caller does before and after.

/// The source is then free again, and `quiet` completes the put.
template <class Group>
HEDDLE_DEVICE void put(Group group, int pe, uint64_t offset, const void* src, uint64_t bytes) {
  Transfer rest{Crew(lanes_of(group)), pe, offset, static_cast<char*>(const_cast<void*>(src)), bytes};
  while (move_next<abi::Opcode::put>(rest)) {
  }
}

template <class Group>
HEDDLE_DEVICE void get(Group group, int pe, uint64_t offset, void* dst, uint64_t bytes) {
  Transfer rest{Crew(lanes_of(group)), pe, offset, static_cast<char*>(dst), bytes};
  while (move_next<abi::Opcode::get>(rest)) {
  }
}

}  // namespace heddle::detail::network
