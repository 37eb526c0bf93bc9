#include "host/kernels/pair_kernel.hpp"

#include <heddle/rma/rma.cuh>

#include "host/kernels/check_cuda.hpp"

namespace heddle::host {
namespace {

using detail::is_mapped;
using detail::offset_of;
using detail::on_pe;

constexpr uint32_t kThreads = 512;
/// Less is not worth a lane of its own.
constexpr uint64_t kLeastLaneBytes = 8 << 10;

/// One PE's end of a lane with one peer, in both directions. The slots follow.
struct alignas(abi::kCellBytes) Lane {
  uint64_t labels[2];  ///< of what each slot holds; written by the peer
  uint64_t freed;      ///< pieces that the peer has taken from this PE; written by the peer
  uint64_t pieces[2];  ///< that this PE has sent, and received
  uint32_t in_use[2];  ///< by a send, and by a receive
};
static_assert(sizeof(Lane) == abi::kCellBytes);

/// A label holds the message's bytes, its team, and the low bits of the piece's number.
constexpr int kTeamShift = 40;
constexpr int kNumberShift = kTeamShift + abi::kTeamBits;
HEDDLE_DEVICE uint64_t label_of(uint64_t piece, int team, uint64_t bytes) {
  return (piece + 1) << kNumberShift | static_cast<uint64_t>(team) << kTeamShift | bytes;
}

HEDDLE_ANYWHERE uint32_t lanes_for(const PairSide& side, const runtime::PairLanes& lanes) {
  if (side.pe < 0) return 0;
  const uint64_t wanted = side.bytes / kLeastLaneBytes;
  return wanted == 0 ? 1 : static_cast<uint32_t>(detail::least<uint64_t>(wanted, lanes.count));
}

HEDDLE_DEVICE Lane* lane_with(const PairCall& call, int pe, uint32_t index) {
  return reinterpret_cast<Lane*>(call.area +
                                 (uint64_t{call.lanes.count} * pe + index) * call.lanes.lane_bytes);
}
HEDDLE_DEVICE char* slot_of(const PairCall& call, Lane* lane, uint64_t piece) {
  return reinterpret_cast<char*>(lane + 1) + piece % 2 * call.lanes.slot_bytes;
}

/// After all that the block has done before its last sync.
HEDDLE_DEVICE void tell(int pe, uint64_t* word, uint64_t value) {
  instr::fence_release();
  if (is_mapped(pe)) return instr::store_relaxed(on_pe(word, pe), value);
  detail::network::put_word(pe, word, value, sizeof value);
}

[[noreturn]] HEDDLE_DEVICE void refuse(abi::Fault fault, abi::Kind kind, const PairCall& call,
                                       const PairSide& side, uint64_t value) {
  abi::Call described = detail::call_of(kind, abi::Scope::stream, side.pe);
  described.count = side.bytes;
  detail::fail(fault, described, call.team, value);
}

HEDDLE_DEVICE void send_piece(const PairCall& call, uint32_t index, uint64_t piece, const char* data,
                              uint64_t bytes) {
  const int pe = call.sent.pe;
  const Lane* const own = lane_with(call, pe, index);
  Lane* const theirs = lane_with(call, detail::state().my_pe, index);
  if (Block::rank() == 0) {
    detail::wait_until([&] { return instr::load_relaxed(&own->freed) + 2 > piece; },
                       [&] { return detail::WaitFor<abi::Awaited::receiver>{Team::world(), pe}; });
    instr::fence_acquire();  // the peer has read the slot before it is written again
  }
  Block::sync();
  char* const slot = slot_of(call, theirs, piece);
  if (is_mapped(pe)) {
    detail::copy_bytes(detail::lanes_of(Block{}), on_pe(slot, pe), data, bytes);
  } else {
    detail::network::put(Block{}, pe, offset_of(slot), data, bytes);
  }
  Block::sync();
  if (Block::rank() == 0) tell(pe, &theirs->labels[piece % 2], label_of(piece, call.team, call.sent.bytes));
}

HEDDLE_DEVICE void receive_piece(const PairCall& call, uint32_t index, uint64_t piece, char* data,
                                 uint64_t bytes) {
  const int pe = call.received.pe;
  Lane* const own = lane_with(call, pe, index);
  // Not thread 0, which may still be releasing the last piece.
  if (Block::rank() == kWarpSize) {
    const uint64_t wanted = label_of(piece, call.team, call.received.bytes);
    uint64_t label = 0;
    detail::wait_until(
        [&] {
          label = instr::load_relaxed(&own->labels[piece % 2]);
          return (label ^ wanted) >> kNumberShift == 0;
        },
        [&] { return detail::WaitFor<abi::Awaited::sender>{Team::world(), pe}; });
    if ((label ^ wanted) >> kTeamShift != 0) {
      refuse(abi::Fault::sent_on_other_team, abi::Kind::receive, call, call.received,
             (label >> kTeamShift) % (1 << abi::kTeamBits));
    }
    if (label != wanted)
      refuse(abi::Fault::sent_other_size, abi::Kind::receive, call, call.received, label & kMostPairBytes);
    instr::fence_acquire();  // pairs with the sender's release
  }
  Block::sync();
  detail::copy_bytes(detail::lanes_of(Block{}), data, slot_of(call, own, piece), bytes);
  Block::sync();
  if (Block::rank() == 0) tell(pe, &lane_with(call, detail::state().my_pe, index)->freed, piece + 1);
}

__global__ void __launch_bounds__(kThreads, 2) pair_kernel(PairCall call) {
  const uint32_t senders = lanes_for(call.sent, call.lanes);
  const bool receives = instr::block_in_grid() >= senders;
  const PairSide side = receives ? call.received : call.sent;
  const uint32_t index = instr::block_in_grid() - (receives ? senders : 0);
  Lane* const own = lane_with(call, side.pe, index);
  if (Block::rank() == 0 && instr::atomic<instr::Atomic::exchange>(&own->in_use[receives], 1U) != 0)
    refuse(abi::Fault::pair_in_use, receives ? abi::Kind::receive : abi::Kind::send, call, side, 0);
  Block::sync();

  const uint64_t lanes = lanes_for(side, call.lanes);
  const uint64_t length =
      ((side.bytes + lanes - 1) / lanes + abi::kCellBytes - 1) / abi::kCellBytes * abi::kCellBytes;
  const uint64_t end = detail::least(length * (index + 1), side.bytes);
  uint64_t at = length * index;
  uint64_t piece = instr::load_relaxed(&own->pieces[receives]);
  HEDDLE_NO_UNROLL
  do {
    const uint64_t bytes = detail::least<uint64_t>(end - at, call.lanes.slot_bytes);
    receives ? receive_piece(call, index, piece, side.data + at, bytes)
             : send_piece(call, index, piece, side.data + at, bytes);
    at += bytes;
    ++piece;
  } while (at < end);

  if (Block::rank() != 0) return;
  instr::store_relaxed(&own->pieces[receives], piece);
  instr::fence_device();  // before the lane's next user, should no stream have ordered that
  instr::store_relaxed(&own->in_use[receives], 0U);
}

}  // namespace

void load_pair_kernel() { load_kernel(pair_kernel); }

void launch_pair(const PairCall& call, cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = lanes_for(call.sent, call.lanes) + lanes_for(call.received, call.lanes);
  config.blockDim = kThreads;
  config.stream = stream;
  check_cuda(cudaLaunchKernelEx(&config, pair_kernel, call), "launching a stream kernel");
}

}  // namespace heddle::host
