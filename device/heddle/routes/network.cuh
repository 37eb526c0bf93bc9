// The network route: loads and stores to the members that this PE maps, and the proxy to the others.
//
// A reduction gathers a piece of every member's source side by side in the ring, and combines it from
// there in rank order, with the code that the peer route uses. It needs no other scratch.
#pragma once
#ifdef __CUDACC_RTC__  // NVRTC takes generic lambdas only in a system header
# 8 "heddle/routes/network.cuh" 3
#endif

#include <heddle/primitives/parked.cuh>
#include <heddle/routes/network_transfer.cuh>
#include <heddle/routes/peer.cuh>

namespace heddle::detail {
namespace network {

/// One crew's way through a reduction. It lives on the stack, which leaves the registers to the combining.
struct Gather {
  Crew crew;
  Team team;
  uint32_t element_bytes;
  const char* src;
  uint64_t bytes;
  void* dst;
  // The piece that lies in the ring; none while `piece` is 0.
  uint64_t at = 0;
  uint64_t position = 0;
  uint32_t piece = 0;
  uint32_t units = 0;  ///< per member
  // The operands for combining the piece, worked out here or the caller's loop would hold what they come
  // from.
  Spread<const char> copies{};
  char* result = nullptr;
  uint32_t lane = 0;
  uint32_t lanes = 0;

  HEDDLE_DEVICE uint32_t data(int member) const {
    return data_at(position) + static_cast<uint32_t>(member) * units * abi::kUnitBytes + skew_of(src + at);
  }
  HEDDLE_DEVICE uint64_t position_of(int member) const {
    return position + static_cast<uint32_t>(member) * units;
  }
};

/// What a crew gathers at once, from all members together.
inline constexpr uint32_t kGatherBytes =
    2 * abi::kChunkBytes;  // a team that spans the network has two members at least

/// Gives up the crew's piece and gathers its next. False when there is none.
HEDDLE_OUTLINE bool gather_next(Gather& gather) {
  const Crew crew = gather.crew;
  const int members = gather.team.size();
  const auto for_own_members = [&](auto action) {
    HEDDLE_NO_UNROLL
    for (auto member = static_cast<int>(crew.rank()); member < members;
         member += static_cast<int>(crew.size())) {
      action(member);
    }
  };
  const uint32_t elements = kGatherBytes / static_cast<uint32_t>(members) / gather.element_bytes;
  const uint32_t step =
      (elements > 16 ? elements / 16 * 16 : (elements > 0 ? elements : 1)) * gather.element_bytes;
  if (gather.piece != 0) {
    crew.sync();  // every lane has read the piece
    for_own_members([&](int member) { give_up(gather.position_of(member)); });
  }
  gather.at += step * (gather.piece != 0 ? crew.crews() : crew.index());
  if (gather.at >= gather.bytes) return false;
  gather.piece = gather.bytes - gather.at < step ? static_cast<uint32_t>(gather.bytes - gather.at) : step;
  gather.units = units_for(skew_of(gather.src + gather.at) + gather.piece);
  gather.position = crew.reserve(gather.units * static_cast<uint32_t>(members));

  for_own_members([&](int member) {
    const int pe = gather.team.pe(member);
    post(gather.position_of(member), gather.units, is_mapped(pe) ? abi::Errand::hold : abi::Errand::get, pe,
         offset_of(gather.src + gather.at), gather.data(member), gather.piece);
  });
  HEDDLE_NO_UNROLL
  for (int member = 0; member < members; ++member) {
    const int pe = gather.team.pe(member);
    if (is_mapped(pe))
      copy_packs(crew, ring().data + gather.data(member), on_pe(gather.src + gather.at, pe), gather.piece);
  }
  for_own_members([&](int member) {
    if (!is_mapped(gather.team.pe(member))) await_answer(gather.position_of(member));
  });
  gather.copies = {ring().data + gather.data(0), int64_t{gather.units} * abi::kUnitBytes, members};
  gather.result = static_cast<char*>(gather.dst) + gather.at;
  gather.lane = crew.rank();
  gather.lanes = crew.size();
  crew.sync();  // hands every member's piece to every lane
  return true;
}

/// One thread sends the round's flag to every member. To `release`, it has called `quiet` before: a member
/// that sees the flag may go on to tell a third PE.
HEDDLE_DEVICE void send_flags(const Exchange& x, bool release) {
  auto* word = reinterpret_cast<uint64_t*>(x.slot(x.rank()));
  if (release) instr::fence_release();  // the group's accesses to mapped members before their flags
  uint32_t remote = 0;
  for_members(Thread{}, x.size(), [&](int member) {
    if (is_mapped(x.pe(member))) return instr::store_relaxed(on_pe(word, x.pe(member)), flagged(0, x.flag()));
    ++remote;
  });
  uint64_t position = reserve(remote);
  // Through the team, so that its shape is not held across that wait.
  for_members(Thread{}, x.team.size(), [&](int member) {
    const int pe = x.team.pe(member);
    if (is_mapped(pe)) return;
    request_at(position).value = flagged(0, x.flag());
    post(position++, 1, abi::Errand::store, pe, offset_of(word), 0, sizeof *word);
  });
}

}  // namespace network

struct NetworkRoute {
  template <class Group>
  HEDDLE_DEVICE static void signal(Group group, const Exchange& x, bool release) {
    if (group.rank() != 0) return;
    if (release) network::quiet();
    network::send_flags(x, release);
  }

  template <class Group>
  HEDDLE_DEVICE static void wait(Group group, const Exchange& x) {
    await_flags(group, x);
  }

  HEDDLE_DEVICE static bool multicasts(const Exchange& /*x*/) { return false; }

  template <class Group>
  HEDDLE_OUTLINE static void put(Group group, const Exchange& x, int rank, void* dst, const void* src,
                                 uint64_t bytes) {
    if (is_mapped(x.pe(rank))) return PeerRoute::put(group, x, rank, dst, src, bytes);
    network::put(group, x.pe(rank), offset_of(dst), src, bytes);
  }

  template <class Group, class P>
  HEDDLE_DEVICE static void put_strided(Group group, const Exchange& x, int rank, P* dst, int64_t dst_stride,
                                        const P* src, int64_t src_stride, uint64_t count) {
    const int pe = x.pe(rank);
    if (is_mapped(pe)) return PeerRoute::put_strided(group, x, rank, dst, dst_stride, src, src_stride, count);
    HEDDLE_NO_UNROLL
    for (int64_t i = group.rank(); i < static_cast<int64_t>(count); i += group.size()) {
      network::put(Thread{}, pe, offset_of(dst + i * dst_stride), src + i * src_stride, sizeof(P));
    }
  }

  template <class Group>
  HEDDLE_DEVICE static void put_all(Group group, const Exchange& x, void* dst, const void* src,
                                    uint64_t bytes, bool skip_self) {
    const Parked<Message> parked({dst, src, bytes});
    HEDDLE_NO_UNROLL
    for (int turn = skip_self ? 1 : 0; turn < x.size(); ++turn) {
      const Message message = parked.get();
      put(group, x, x.after(turn), message.dst, message.src, message.bytes);
    }
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce(Group group, const Exchange& x, T* local, const T* src, uint64_t count,
                                   Op op) {
    static_assert(abi::kMaxPes * (sizeof(T) + 64) <=
                      abi::kLongestRun * abi::kUnitBytes - abi::kMaxPes * abi::kUnitBytes,
                  "an element of a reduction may have up to 1,728 bytes");
    network::Gather gather{network::Crew(group), x.team, sizeof(T), reinterpret_cast<const char*>(src),
                           count * sizeof(T),    local};
    while (network::gather_next(gather)) {
      const Spread<const T> copies{reinterpret_cast<const T*>(gather.copies.first), gather.copies.step,
                                   gather.copies.copies};
      reduce_spread(decltype(lanes_of(group)){gather.lane, gather.lanes}, copies,
                    reinterpret_cast<T*>(gather.result), 1, gather.piece / sizeof(T), op);
    }
  }

  template <class Group, class T, class Op>
  HEDDLE_DEVICE static void reduce_to_all(Group group, const Exchange& x, T* dst, const T* src,
                                          uint64_t count, Op op) {
    const Parked<Message> parked({dst, dst, count * sizeof(T)});
    reduce(group, x, dst, src, count, op);
    group.sync();  // the puts divide the result among the threads in another way
    const Message slice = parked.get();
    put_all(group, x, slice.dst, slice.src, slice.bytes, true);
  }

 private:
  struct Message {
    void* dst;
    const void* src;
    uint64_t bytes;
  };
};

}  // namespace heddle::detail
