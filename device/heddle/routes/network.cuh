// The network route: loads and stores to the members that this PE maps, and the proxy to the others.
//
// A reduction gathers a piece of every member's source side by side in the ring, and combines it from
// there in rank order. It needs no other scratch.
#pragma once

#include <heddle/routes/network_piece.cuh>
#include <heddle/routes/network_transfer.cuh>

namespace heddle::detail::network {

/// One crew's way through a reduction. It lives on the stack, which leaves the registers to the combining.
struct Gather {
  Crew crew;
  Team team;
  uint32_t element_bytes;
  const char* src;
  uint64_t bytes;
  char* dst;
  // The piece that lies in the ring; none while `length` is 0.
  uint64_t at = 0;
  abi::Position position = 0;
  uint32_t length = 0;
  uint32_t units = 0;  ///< per member

  HEDDLE_DEVICE uint32_t data(int member) const {
    return data_at(position) + static_cast<uint32_t>(member) * units * abi::kUnitBytes + skew_of(src + at);
  }
  HEDDLE_DEVICE abi::Position position_of(int member) const {
    return position + static_cast<uint32_t>(member) * units;
  }
};

/// What a crew gathers at once, from all members together.
inline constexpr uint32_t kGatherBytes =
    2 * abi::kChunkBytes;  // a team that spans the network has two members at least

/// Gives up the crew's piece and gathers its next. False when there is none.
HEDDLE_LEAN_OUTLINE bool gather_next(Gather& gather, Piece& piece) {
  const Crew crew = gather.crew;
  const int members = gather.team.size();
  const Turns own_members = share_of(crew, static_cast<uint32_t>(members));
  // Smaller pieces than a put's, since each of a crew's loads from the ring waits for the bus.
  const uint32_t most =
      least(kGatherBytes / static_cast<uint32_t>(members), crew.chunk_bytes<8U << 10>(gather.bytes));
  const uint32_t elements = most / gather.element_bytes;
  const uint32_t step =
      (elements > 16 ? elements / 16 * 16 : (elements > 0 ? elements : 1)) * gather.element_bytes;
  if (gather.length != 0) {
    crew.sync();  // every lane has read the piece
    HEDDLE_NO_UNROLL
    for (const int member : own_members) give_up(gather.position_of(member));
  }
  gather.at += step * (gather.length != 0 ? crew.crews() : crew.index());
  if (gather.at >= gather.bytes) return false;
  gather.length = gather.bytes - gather.at < step ? static_cast<uint32_t>(gather.bytes - gather.at) : step;
  gather.units = units_for(skew_of(gather.src + gather.at) + gather.length);
  if (crew.rank() == 0) gather.position = reserve(gather.units * static_cast<uint32_t>(members));
  gather.position = crew.share_position(gather.position);

  HEDDLE_NO_UNROLL
  for (const int member : own_members) {
    const int pe = gather.team.pe(member);
    post(gather.position_of(member), request_for_data(is_mapped(pe) ? abi::Opcode::hold : abi::Opcode::get,
                                                      pe, offset_of(gather.src + gather.at), gather.units,
                                                      gather.data(member), gather.length));
  }
  HEDDLE_NO_UNROLL
  for (int member = 0; member < members; ++member) {
    const int pe = gather.team.pe(member);
    if (is_mapped(pe))
      copy_packs(crew, ring().data + gather.data(member), on_pe(gather.src + gather.at, pe), gather.length);
  }
  HEDDLE_NO_UNROLL
  for (const int member : own_members) {
    if (!is_mapped(gather.team.pe(member))) await_answer(gather.position_of(member));
  }
  crew.sync();  // hands every member's piece to every lane
  piece = {ring().data + gather.data(0),
           uint64_t{gather.units} * abi::kUnitBytes,
           nullptr,
           members,
           gather.length / gather.element_bytes,
           nullptr,
           false,
           gather.dst + gather.at,
           {crew.rank(), crew.size()}};
  return true;
}

template <class Group, class T>
HEDDLE_DEVICE Gather gather_for(Group group, Team team, T* local, const T* src, uint64_t count) {
  static_assert(abi::kMaxPes * (sizeof(T) + 64) <= (abi::kLongestRun - abi::kMaxPes) * abi::kUnitBytes,
                "an element of a reduction may have up to 1,728 bytes");
  return {
      Crew(lanes_of(group)),         team, sizeof(T), reinterpret_cast<const char*>(src), count * sizeof(T),
      reinterpret_cast<char*>(local)};
}

}  // namespace heddle::detail::network
