// The rounds of a short stream call: what channel/rounds.cuh does, on addresses that the host has worked out.
// Members may mix the two. All that is cold is called, so that it does not lie among the rest.
#pragma once

#include <heddle/channel/rounds.cuh>

#include "host/kernels/collectives/short_call.hpp"
#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {

#define HEDDLE_SHORT_KERNEL __global__ void __launch_bounds__(runtime::kStreamThreads, 2)

/// A block of one dimension.
struct FlatBlock : detail::StreamBlock {
  HEDDLE_DEVICE static uint32_t rank() { return threadIdx.x; }
  HEDDLE_DEVICE static uint32_t size() { return blockDim.x; }
};

// Each cold function first gives the block the state. All who do so write the same bytes.

HEDDLE_OUTLINE void scrub_apart(const abi::State& state, Team team, const char* mailbox,
                                uint32_t buffer_bytes, uint32_t epoch) {
  detail::adopt_state(state);
  const abi::TeamShape shape = team.shape();
  const auto first_cell = static_cast<uint32_t>(detail::offset_of(mailbox) / abi::kCellBytes);
  detail::scrub(FlatBlock{}, {team, shape, {first_cell, buffer_bytes / abi::kCellBytes / shape.size}}, epoch);
}

HEDDLE_OUTLINE uint32_t tend_apart(const abi::State& state, Team team, uint32_t opens, uint32_t since) {
  detail::adopt_state(state);
  return detail::tend_wait(since, [&] { return detail::WaitFor<abi::Awaited::member>{team, -1, opens}; });
}

HEDDLE_OUTLINE void fail_apart(const abi::State& state, Team team, uint32_t opens) {
  detail::adopt_state(state);
  detail::fail_channel(team, opens);
}

/// There are kernels for up to 2, 4 and 8 members. This is the smallest team of each.
template <int kMost>
inline constexpr int kLeastBeside = kMost == 2 ? 1 : kMost / 2 + 1;
/// The same for kernels that poll all members' lines. If a pair's second load might be left out, ptxas would
/// make it only once the first has come.
template <int kMost>
inline constexpr int kLeastPolled = kMost / 2 + 1;

template <int kMost, int kLeast = kLeastBeside<kMost>>
class ShortRounds {
 public:
  /// Waits for the stream's earlier work, and opens the block's channel.
  HEDDLE_DEVICE explicit ShortRounds(const ShortCall& call)
      : call_(call), place_(blockIdx.x == 0 ? call.first : call.others) {
    place_.progress += blockIdx.x;
    place_.mailbox += blockIdx.x * 2 * place_.buffer_bytes;
    place_.state += blockIdx.x;
    place_.channel += static_cast<int>(blockIdx.x);
    instr::await_earlier_kernels();
    if (call.hands_on_at_once) instr::admit_next_kernel();
    progress_ = instr::load(place_.progress);
    if (detail::keeps_records(group())) found_ = instr::add_on_device(&place_.state->opens, abi::kOneOpen);
  }

  HEDDLE_DEVICE static FlatBlock group() { return {}; }

  HEDDLE_DEVICE void next_round() {
    if (HEDDLE_UNLIKELY(detail::scrubs_after(progress_.epoch, call_.epoch_mask)))
      scrub_apart(call_.state, team(), place_.mailbox, place_.buffer_bytes, progress_.epoch + 1);
    ++progress_.epoch;
  }

  HEDDLE_DEVICE detail::ShortMailbox<kLeast, kMost> short_mailbox() const {
    char* const buffer = place_.mailbox + progress_.epoch % 2 * place_.buffer_bytes;
    return {buffer,          call_.to_switch != 0 ? buffer + call_.to_switch : nullptr,
            call_.peer_step, (progress_.epoch & call_.epoch_mask) | call_.hash,
            call_.size,      call_.rank};
  }

  template <class Ready>
  HEDDLE_DEVICE void wait_in_step(Ready ready) const {
    detail::poll_until([&] { return instr::in_all_lanes(ready()); },
                       [&](uint32_t since) {
                         return tend_apart(call_.state, team(), progress_.opens + abi::kOneOpen, since);
                       });
  }

  /// In the call's first round.
  HEDDLE_DEVICE void record_call() const {
    abi::Call call = call_.call;
    call.epoch = progress_.epoch - 1;
    auto* const record = reinterpret_cast<char*>(place_.record) + blockIdx.x * sizeof(abi::ChannelState);
    if (detail::keeps_records(group())) *reinterpret_cast<abi::Call*>(record) = call;
  }

  // Flags go by peer.
  HEDDLE_DEVICE void signal(bool release) const {
    if (static_cast<int>(threadIdx.x) >= call_.size) return;
    const auto mailbox = short_mailbox();
    if (release) instr::fence_release();  // the block's accesses before the flags
    instr::store_relaxed(mailbox.on(static_cast<int>(threadIdx.x), flag_cell(call_.rank)),
                         detail::flagged(0, mailbox.flag));
  }
  HEDDLE_DEVICE void await(bool acquire) const {
    if (threadIdx.x >= kWarpSize) return;
    const detail::Line* const cell = flag_cell(detail::least(static_cast<int>(threadIdx.x), call_.size - 1));
    wait_in_step([&] { return instr::load_relaxed(cell) == detail::flagged(0, short_mailbox().flag); });
    if (acquire) instr::fence_acquire();  // pairs with each member's release
  }

  HEDDLE_DEVICE void close() const {
    FlatBlock::sync();  // every thread has loaded the progress, and read the last round
    if (!detail::keeps_records(group())) return;
    if (HEDDLE_UNLIKELY(found_ != progress_.opens))
      fail_apart(call_.state, team(), progress_.opens + abi::kOneOpen);
    instr::store(place_.progress, abi::Progress{progress_.epoch, progress_.opens + abi::kOneOpen});
  }

 private:
  HEDDLE_DEVICE Team team() const { return {call_.team, place_.channel}; }
  HEDDLE_DEVICE detail::Line* flag_cell(int sender) const {
    return reinterpret_cast<detail::Line*>(short_mailbox().buffer + sender * abi::kCellBytes);
  }

  const ShortCall& call_;
  ChannelPlace place_;
  abi::Progress progress_;
  uint32_t found_ = 0;  ///< by the claim
};

}  // namespace heddle::host
