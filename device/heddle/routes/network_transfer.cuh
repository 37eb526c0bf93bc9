// Puts and gets over the network. The kernel itself copies between the caller's memory and the ring, so
// that memory may be of any kind. Between registered heaps, the adapters move it in its place. A message is
// cut into chunks, which the group's warps take in turn.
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

  /// Of the units that the first lane has reserved.
  HEDDLE_DEVICE abi::Position share_position(abi::Position position) const {
    sync();  // the units' last use comes before any lane's writes
    return of_first_lane(position);
  }
  HEDDLE_DEVICE uint32_t of_first_lane(uint32_t value) const {
    return size() > 1 ? instr::from_first_lane(lanes(), value) : value;
  }

  /// A chunk size that gives every crew a part of `bytes`, in steps that are worth a message.
  template <uint32_t kStep = 32U << 10>
  HEDDLE_DEVICE uint32_t chunk_bytes(uint64_t bytes) const {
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
HEDDLE_DEVICE uint32_t data_at(abi::Position position) {
  return position % abi::kRingUnits * abi::kUnitBytes;
}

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
  uint32_t chunk = 0;   ///< 0 before the first
  uint32_t length = 0;  ///< this and the next two: of the current chunk
  abi::Position position = 0;
  bool direct = false;

  /// Moves on to the crew's next chunk. False at the end.
  HEDDLE_DEVICE bool advance() {
    const bool first = chunk == 0;
    if (first) chunk = crew.chunk_bytes(bytes);
    const uint32_t skip = chunk * (first ? crew.index() : crew.crews());
    if (skip >= bytes) return false;
    offset += skip;
    local += skip;
    bytes -= skip;
    length = bytes < chunk ? static_cast<uint32_t>(bytes) : chunk;
    return true;
  }
  HEDDLE_DEVICE uint32_t units() const { return direct ? 1 : units_for(skew_of(local) + length); }
  HEDDLE_DEVICE uint32_t data() const { return data_at(position) + skew_of(local); }

  HEDDLE_DEVICE bool may_go_direct() const {
    if (length < abi::kLeastDirectBytes || !is_symmetric(local) || offset < offset_of(state().heap))
      return false;
    return greatest(offset, offset_of(local)) + length <= instr::load_relaxed(&state().network->direct_end);
  }
};

/// Takes the crew's chunks through the ring, or has them moved directly.
template <abi::Opcode kOpcode>
HEDDLE_LEAN_OUTLINE void carry_out(Transfer& rest) {
  constexpr bool kPut = kOpcode == abi::Opcode::put;
  HEDDLE_NO_UNROLL
  while (rest.advance()) {
    if (rest.crew.rank() == 0) {
      rest.direct = rest.may_go_direct();
      rest.position = reserve(rest.units());
    }
    rest.position = rest.crew.share_position(rest.position);
    rest.direct = rest.crew.of_first_lane(rest.direct ? 1 : 0) != 0;  // the crew decides as one
    if (kPut && !rest.direct) {
      copy_packs(rest.crew, ring().data + rest.data(), rest.local, rest.length);
      rest.crew.sync();  // every lane's copy before the release that follows
    }
    if (rest.crew.rank() == 0) {
      if (kPut || rest.direct) instr::fence_release();  // the data, or the heap's last use, before the move
      constexpr abi::Opcode kDirectly = kPut ? abi::Opcode::put_direct : abi::Opcode::get_direct;
      abi::Request request = request_for_data(rest.direct ? kDirectly : kOpcode, rest.pe, rest.offset,
                                              rest.units(), rest.data(), rest.length);
      request.value = offset_of(rest.local);
      post(rest.position, request);
    }
    if (kPut && !rest.direct) continue;
    if (rest.crew.rank() == 0) await_answer(rest.position);
    rest.crew.sync();  // hands the answer to the other lanes, and keeps them from leaving before it
    if (!rest.direct) {
      copy_packs(rest.crew, rest.local, ring().data + rest.data(), rest.length);
      rest.crew.sync();  // every lane's copy before the release that follows
    }
    if (rest.crew.rank() == 0) give_up(rest.position);
  }
}

/// A put too short to cut up or to move directly, and its signal, as one request. `request` lacks only its
/// place in the ring. That spares a second reservation, and a fence that would wait for the bus.
HEDDLE_DEVICE void put_with_signal(Crew crew, abi::Request request, const char* src) {
  request.units = greatest(units_for(skew_of(src) + request.bytes), 1U);
  const abi::Position position = crew.share_position(crew.rank() == 0 ? reserve(request.units) : 0);
  request.data = data_at(position) + skew_of(src);
  copy_packs(crew, ring().data + request.data, src, request.bytes);
  crew.sync();  // every lane's copy before the release that follows
  if (crew.rank() != 0) return;
  instr::fence_release();  // the data, and all that the group wrote earlier, before the request
  post(position, request);
}

/// A put by `lanes`, to a PE that may be mapped.
HEDDLE_DEVICE void write_anywhere(const Lanes<false>& lanes, Transfer& write) {
  if (is_mapped(write.pe)) {
    call<Build::lean, copy_bytes<false>>(lanes,
                                         static_cast<void*>(on_pe(state().local + write.offset, write.pe)),
                                         static_cast<const void*>(write.local), write.bytes);
  } else {
    carry_out<abi::Opcode::put>(write);
  }
}

// Every thread of `group` calls these two. Neither syncs the group, which the caller does before and after.

/// The source is then free again, and `quiet` completes the put.
template <class Group>
HEDDLE_DEVICE void put(Group group, int pe, uint64_t offset, const void* src, uint64_t bytes) {
  Transfer rest{Crew(lanes_of(group)), pe, offset, static_cast<char*>(const_cast<void*>(src)), bytes};
  keeping_warp_sync([&] { carry_out<abi::Opcode::put>(rest); });
}

template <class Group>
HEDDLE_DEVICE void get(Group group, int pe, uint64_t offset, void* dst, uint64_t bytes) {
  Transfer rest{Crew(lanes_of(group)), pe, offset, static_cast<char*>(dst), bytes};
  keeping_warp_sync([&] { carry_out<abi::Opcode::get>(rest); });
}

}  // namespace heddle::detail::network
