#include "host/streams/plan.hpp"

#include <algorithm>
#include <bit>

#include "runtime/cuda/occupancy.hpp"

namespace heddle::host {
namespace {

using abi::Algorithm;
using abi::Kind;
using runtime::kStreamThreads;

constexpr uint64_t kWarp = 32;
constexpr uint64_t kLeastThreads = 128;
/// What a thread sends through the mailbox at once.
constexpr uint64_t kLinesBytes = 8;
/// Parts start at cache lines.
constexpr uint64_t kPartGrain = 128;

constexpr uint64_t divide_up(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

/// Each member reads all of every other's source, so with more than three a link would carry over twice what
/// it must. That is worth a fence only for a short message.
bool suits_pull(const Circumstances& c) {
  constexpr uint64_t kMostWastefulBytes = 256 << 10;
  const abi::Message& m = c.message;
  return c.pull_serves && m.bytes * std::max(m.members - 1, 1U) <= c.tuning.pull &&
         (m.members <= 3 || m.bytes <= kMostWastefulBytes);
}

Algorithm algorithm_for(const Circumstances& c) {
  if (!abi::row_of(c.message.kind).has(abi::CollectiveRow::kPayload)) return Algorithm::flags;
  if (c.lines_serve && abi::suits_one_shot(c.tuning, c.message)) return Algorithm::one_shot;
  if (c.lines_serve && suits_pull(c)) return Algorithm::pull;
  if (c.lines_serve && c.message.kind != Kind::reduce_to_root && abi::suits_two_shots(c.tuning, c.message))
    return Algorithm::two_shot;
  if (!c.needs_scratch) return Algorithm::direct;
  // Scratch costs a copy and a fence more, so the mailbox pays for longer.
  constexpr uint64_t kLonger = 4;
  abi::Message shorter = c.message;
  shorter.bytes = divide_up(shorter.bytes, kLonger);
  const bool few_turns = c.message.bytes <= 2 * kLinesBytes * c.most_threads;
  if (c.lines_serve && few_turns && !abi::gains_by_slices(shorter) && abi::suits_one_shot(c.tuning, shorter))
    return Algorithm::one_shot;
  const bool two_shots = c.lines_serve && c.message.kind == Kind::reduce &&
                         abi::suits_two_shots(c.tuning, shorter) && two_shots_beat_scratch(c);
  return two_shots ? Algorithm::two_shot : Algorithm::through_scratch;
}

/// The threads that would each have one load in flight, or one run of loads.
uint64_t useful_threads(const abi::Message& m, Algorithm algorithm) {
  constexpr uint64_t kPackBytes = 16;
  constexpr uint64_t kCopiedBytes = 64;
  const abi::CollectiveRow row = abi::row_of(m.kind);
  if (m.kind == Kind::alltoallv) return UINT32_MAX;  // only the device knows how much it moves
  if (algorithm == Algorithm::one_shot) return divide_up(m.bytes, kLinesBytes);
  if (algorithm == Algorithm::two_shot) return divide_up(m.bytes, kLinesBytes * m.members);
  if (algorithm == Algorithm::pull) return divide_up(m.bytes, kPackBytes);
  const bool sliced = row.has_one_message() && algorithm == Algorithm::direct;
  if (row.has(abi::CollectiveRow::kReduces)) return divide_up(m.bytes, kPackBytes * (sliced ? m.members : 1));
  return divide_up(m.bytes * (row.has_one_message() ? 1 : m.members), kCopiedBytes);
}

/// The blocks that take the message in one round of their mailboxes.
uint64_t blocks_for_one_round(const Circumstances& c, Algorithm algorithm) {
  const uint64_t each = round_bytes(algorithm, c.stream_rows, c.message.members);
  if (c.message.bytes <= kLeastThreads * 8 && c.message.bytes <= abi::payload_of(c.first_rows)) return 1;
  return divide_up(c.message.bytes, std::max(each / kPartGrain, uint64_t{1}) * kPartGrain);
}

/// The lanes that should share a unit of a shot, so that each polls three runs of members at most.
uint64_t sharers_of(const abi::Message& m, Algorithm algorithm) {
  constexpr uint64_t kMostPolls = 3;
  const bool polls_all =
      algorithm == Algorithm::two_shot || (algorithm == Algorithm::one_shot && m.kind != Kind::broadcast);
  const uint64_t lanes = std::bit_ceil(divide_up(m.members, kMostPolls * abi::kMembersPolledAtOnce));
  return polls_all ? std::min(lanes, kWarp) : 1;
}

}  // namespace

bool two_shots_beat_scratch(const Circumstances& c) {
  constexpr uint64_t kMembersAtLimit = 8;
  return c.message.bytes <= kMembersAtLimit * c.tuning.two_shot[abi::tuned_scope(abi::Scope::stream)] /
                                std::max<uint64_t>(c.message.members, abi::kLeastCountedMembers);
}

Plan plan_for(const Circumstances& c) {
  const Algorithm algorithm = algorithm_for(c);
  if (algorithm == Algorithm::flags) return {algorithm, 1, kWarp, 0, 0};

  // Few threads on many multiprocessors, while there are any left.
  const uint64_t useful =
      std::max<uint64_t>(useful_threads(c.message, algorithm), 1) * sharers_of(c.message, algorithm);
  const uint32_t most_blocks = c.on_switch && algorithm == Algorithm::direct
                                   ? std::min(c.most_blocks, kMostBlocksOnSwitch)
                                   : c.most_blocks;
  const uint64_t multiprocessors = std::clamp(c.most_threads / kStreamThreads, 1U, most_blocks);
  uint64_t threads = std::clamp<uint64_t>(std::bit_ceil(divide_up(useful, multiprocessors)), kLeastThreads,
                                          std::min(kStreamThreads, c.most_threads));
  // Each thread of a pull loads from every member, so in a large team half as many keep a block busy.
  if (algorithm == Algorithm::pull && c.message.members > 4) threads = std::max(threads / 2, kLeastThreads);
  // A long call ends with its fullest multiprocessor, and smaller blocks are spread more evenly.
  constexpr uint64_t kManyTurns = 8;
  if (algorithm == Algorithm::direct && useful >= kManyTurns * c.most_threads &&
      2 * multiprocessors <= most_blocks)
    threads = std::max(threads / 2, kLeastThreads);
  uint64_t blocks = std::min(divide_up(useful, threads), std::max<uint64_t>(c.most_threads / threads, 1));
  if (algorithm == Algorithm::one_shot || algorithm == Algorithm::two_shot) {
    blocks = std::max(blocks, std::min(blocks_for_one_round(c, algorithm), c.most_threads / kLeastThreads));
    threads = std::min({threads, divide_up(useful, blocks * kWarp) * kWarp,
                        std::max(c.most_threads / blocks / kWarp, uint64_t{1}) * kWarp});
  }
  blocks = std::min<uint64_t>(blocks, most_blocks);
  // The last thread keeps the channel's records, which must not hold up a thread with data.
  if (algorithm == Algorithm::one_shot && threads + kWarp <= kStreamThreads &&
      blocks * (threads + kWarp) <= c.most_threads)
    threads += kWarp;

  const uint64_t part = std::max<uint64_t>(divide_up(c.message.bytes, blocks * kPartGrain), 1) * kPartGrain;
  if (c.message.kind != Kind::alltoallv) blocks = std::max<uint64_t>(divide_up(c.message.bytes, part), 1);
  const uint64_t scratch =
      algorithm == Algorithm::through_scratch ? c.scratch_bytes / blocks / kPartGrain * kPartGrain : 0;
  return {algorithm, static_cast<uint32_t>(blocks), static_cast<uint32_t>(threads),
          c.message.kind == Kind::alltoallv ? 0 : part, static_cast<uint32_t>(scratch)};
}

uint32_t most_blocks_within(const runtime::StreamShare& share, bool is_world) {
  const auto leaving_room = static_cast<uint32_t>(kMostRoom * static_cast<float>(share.places));
  return is_world ? share.blocks : std::clamp(leaving_room, 1U, share.blocks);
}

Footprint footprint_of(const Plan& plan, const runtime::StreamShare& share, bool is_world) {
  // The share holds twice a call's most threads.
  const float filled = static_cast<float>(plan.blocks * plan.threads) / static_cast<float>(2 * share.threads);
  const float spread = static_cast<float>(plan.blocks) / static_cast<float>(share.places);
  const bool may_spread = is_world || plan.blocks == 1 || share.places == UINT32_MAX;
  return {plan.blocks > 1 ? std::max(filled, spread) : 0, filled <= 0.25F && may_spread};
}

}  // namespace heddle::host
