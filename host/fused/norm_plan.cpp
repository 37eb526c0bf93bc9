#include "host/fused/norm_plan.hpp"

#include <algorithm>
#include <optional>

#include "host/kernels/fused/norm_kernels.hpp"

namespace heddle::host {
namespace {

using abi::Algorithm;

constexpr int kWarpThreads = 32;
constexpr int kElementBytes = 2;
constexpr int kRunBytes = kNormRun * kElementBytes;
constexpr int kMostThreads = runtime::kStreamThreads;
/// With less, a block's own work is shorter than the trip in which the blocks of a row add it up.
constexpr int kLeastRuns = 4;

constexpr int parts_of(int whole, int part) { return (whole + part - 1) / part; }

int most_blocks_of(const Circumstances& c, int threads) {
  return static_cast<int>(std::clamp<uint32_t>(c.most_threads / threads, 1, c.most_blocks));
}

/// The most blocks for each row that are all resident, with from `least` to `most` runs each.
template <class Threads>
std::optional<NormPlan> spread(const Circumstances& c, Algorithm algorithm, int tokens, int runs, int least,
                               int most, Threads threads_for) {
  for (int each = std::max(std::min({least, runs, most}), parts_of(runs, kWarpThreads));
       each <= std::min(most, runs); ++each) {
    const int blocks_in_row = parts_of(runs, each);
    const int threads = threads_for(each);
    if (int64_t{tokens} * blocks_in_row > most_blocks_of(c, threads)) continue;
    return NormPlan{
        {algorithm, static_cast<uint32_t>(tokens * blocks_in_row), static_cast<uint32_t>(threads), 0, 0},
        blocks_in_row,
        each,
        1};
  }
  return {};
}

std::optional<NormPlan> in_one_shot(const Circumstances& c, int tokens, int runs) {
  // A thread for every 8 bytes, and a warp more that keeps the channel's records.
  constexpr int kRunThreads = kRunBytes / 8;
  const auto fitting = static_cast<int>(abi::payload_of(std::min(c.first_rows, c.stream_rows)) / kRunBytes);
  return spread(c, Algorithm::one_shot, tokens, runs, kLeastRuns, fitting,
                [](int each) { return std::min(each * kRunThreads + kWarpThreads, kMostThreads); });
}

NormPlan in_two_shots(const Circumstances& c, int tokens, int runs) {
  const auto threads_for = [](int each) {
    return std::clamp(each * kWarpThreads, kLeastRuns * kWarpThreads, kMostThreads);
  };
  if (const auto plan = spread(c, Algorithm::two_shot, tokens, runs, kLeastRuns, runs, threads_for))
    return *plan;
  const int threads = threads_for(runs);
  return {{Algorithm::two_shot, static_cast<uint32_t>(most_blocks_of(c, threads)),
           static_cast<uint32_t>(threads), 0, 0},
          1,
          runs,
          1};
}

NormPlan through_scratch(const Circumstances& c, int tokens, int hidden, int runs) {
  // Longer batches would push each other out of L2 between their copy and their norm.
  constexpr uint64_t kLongestBatch = 128 << 10;
  const uint64_t row_bytes = uint64_t{kElementBytes} * hidden;
  const uint64_t cells = c.scratch_bytes / abi::kCellBytes;
  const auto blocks =
      std::min<uint64_t>({cells / ((row_bytes - 1) / abi::kCellBytes + 1),
                          static_cast<uint64_t>(std::min(tokens, most_blocks_of(c, kMostThreads)))});
  if (blocks == 0) return {};
  const uint64_t scratch = std::min(cells / blocks * abi::kCellBytes, kLongestBatch);
  const int batch_rows =
      std::min({static_cast<int>(scratch / row_bytes), kMostBatchRuns / runs, kMostBatchRows});
  return {{Algorithm::through_scratch, static_cast<uint32_t>(blocks), kMostThreads, 0,
           static_cast<uint32_t>(scratch)},
          1,
          runs,
          batch_rows};
}

}  // namespace

NormPlan norm_plan_for(const Circumstances& c, int tokens, int hidden, bool is_small) {
  // Scratch costs a copy and two fences more, and a second shot a general kernel. So each algorithm pays for
  // longer than in a plain sum.
  constexpr int kScope = abi::kTunedScopes - 1;
  const uint64_t one_shot_bytes = uint64_t{8} * c.tuning.one_shot[kScope] / c.message.members;
  const uint64_t two_shot_bytes =
      uint64_t{6} * c.tuning.two_shot[kScope] / std::max(c.message.members - 1, 3U);
  const int runs = parts_of(hidden, kNormRun);
  if (c.lines_serve && is_small && hidden % 2 == 0 && c.message.bytes <= one_shot_bytes) {
    if (const auto plan = in_one_shot(c, tokens, runs)) return *plan;
  }
  const NormPlan direct = through_scratch(c, tokens, hidden, runs);
  return c.lines_serve && (c.message.bytes <= two_shot_bytes || direct.blocks == 0)
             ? in_two_shots(c, tokens, runs)
             : direct;
}

}  // namespace heddle::host
