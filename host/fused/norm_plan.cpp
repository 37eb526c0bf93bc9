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
/// Up to so many runs, one block ends a row sooner than several that must hear from each other.
constexpr int kShortRowRuns = 8;
constexpr int kLeastRuns = 2;

constexpr int parts_of(int whole, int part) { return (whole - 1) / part + 1; }

int most_blocks_of(const Circumstances& c, int threads) {
  return static_cast<int>(std::clamp<uint32_t>(c.most_threads / threads, 1, c.most_blocks));
}

/// The runs of each block if the rows are spread over the multiprocessors, and no block has over `most`.
int runs_in_block(const Circumstances& c, int tokens, int runs, int most) {
  if (runs <= std::min(kShortRowRuns, most)) return runs;
  const int spread = std::min({most_blocks_of(c, kMostThreads) / tokens, runs / kLeastRuns, kWarpThreads});
  return parts_of(runs, std::max(spread, parts_of(runs, most)));
}

std::optional<NormPlan> in_one_round(const Circumstances& c, Algorithm algorithm, int tokens, int runs) {
  const uint64_t room = round_bytes(algorithm, std::min(c.first_rows, c.stream_rows), c.message.members);
  const auto most_runs = static_cast<int>(std::min<uint64_t>(room / kRunBytes, abi::kMostRowParts));
  const int batch_rows = parts_of(tokens, static_cast<int>(c.most_blocks));
  if (most_runs == 0 || (batch_rows > 1 && batch_rows > most_runs / runs)) return {};
  const int each = batch_rows > 1 ? runs : runs_in_block(c, tokens, runs, most_runs);
  const int blocks_in_row = parts_of(runs, each);
  const int blocks = parts_of(tokens, batch_rows) * blocks_in_row;
  // One shot has a thread for every 8 bytes, and a warp more that keeps the channel's records.
  const int useful = algorithm == Algorithm::one_shot ? 2 * batch_rows * each + 1 : batch_rows * each;
  const int warps = std::min(
      {useful, static_cast<int>(c.most_threads) / kWarpThreads / blocks, kMostThreads / kWarpThreads});
  if (blocks > static_cast<int>(c.most_blocks) || blocks_in_row > kWarpThreads || warps == 0) return {};
  return NormPlan{
      {algorithm, static_cast<uint32_t>(blocks), static_cast<uint32_t>(warps * kWarpThreads), 0, 0},
      blocks_in_row,
      each,
      batch_rows,
      true};
}

/// In any team, with as many rounds as it takes.
NormPlan in_two_shots(const Circumstances& c, int tokens, int runs) {
  constexpr int kLeastThreads = 128;
  const int each = runs_in_block(c, tokens, runs, runs);
  const int blocks_in_row = parts_of(runs, each);
  const int threads = std::clamp(each * kWarpThreads, kLeastThreads, kMostThreads);
  const int blocks = std::min(tokens * blocks_in_row, most_blocks_of(c, threads));
  return {{Algorithm::two_shot, static_cast<uint32_t>(blocks), static_cast<uint32_t>(threads), 0, 0},
          blocks_in_row,
          each,
          1};
}

NormPlan through_scratch(const Circumstances& c, int tokens, int hidden, int runs) {
  // Of two blocks on a multiprocessor, one works while the other waits for the members.
  const bool may_halve = 2 * most_blocks_of(c, kMostThreads) <= static_cast<int>(c.most_blocks);
  const int row_threads = parts_of(runs, kHeldRuns) * kWarpThreads;
  const int threads = std::max(kMostThreads / (may_halve ? 2 : 1) / row_threads, 1) * row_threads;
  // Much longer batches would push each other out of L2 between their copy and their norm.
  constexpr uint64_t kThreadBytes = 512;
  const uint64_t good_batch = kThreadBytes * threads;
  const uint64_t row_bytes = uint64_t{kElementBytes} * hidden;
  const uint64_t cells = c.scratch_bytes / abi::kCellBytes;
  const auto blocks =
      std::min<uint64_t>({cells / ((row_bytes - 1) / abi::kCellBytes + 1),
                          static_cast<uint64_t>(std::min(tokens, most_blocks_of(c, threads)))});
  if (blocks == 0) return {};
  const auto room = static_cast<int>(std::min(cells / blocks * abi::kCellBytes, 2 * good_batch) / row_bytes);
  const int rows = parts_of(tokens, static_cast<int>(blocks));
  const auto nearest = static_cast<int>((rows * row_bytes + good_batch / 2) / good_batch);
  const int batch_rows = parts_of(rows, std::max(nearest, parts_of(rows, room)));
  const uint64_t scratch = ((batch_rows * row_bytes - 1) / abi::kCellBytes + 1) * abi::kCellBytes;
  return {{Algorithm::through_scratch, static_cast<uint32_t>(blocks), static_cast<uint32_t>(threads), 0,
           static_cast<uint32_t>(scratch)},
          1,
          runs,
          batch_rows};
}

}  // namespace

NormPlan norm_plan_for(const Circumstances& c, int tokens, int hidden, bool is_small) {
  // The blocks of a row also hear from each other, so a second shot pays later than in a plain sum.
  const uint64_t one_shot_bytes = uint64_t{2} * c.tuning.one_shot[abi::tuned_scope(abi::Scope::stream)] /
                                  std::max(c.message.members - 1, 2U);
  const int runs = parts_of(hidden, kNormRun);
  if (c.lines_serve && is_small && hidden % 2 == 0) {
    std::optional<NormPlan> plan;
    if (c.message.bytes <= one_shot_bytes) plan = in_one_round(c, Algorithm::one_shot, tokens, runs);
    if (!plan && abi::gains_by_slices(c.message) && two_shots_beat_scratch(c))
      plan = in_one_round(c, Algorithm::two_shot, tokens, runs);
    if (plan) return *plan;
  }
  NormPlan direct = through_scratch(c, tokens, hidden, runs);
  direct.is_short =
      c.lines_serve && is_small && c.message.members > 1 && hidden * kElementBytes % kPackBytes == 0;
  const NormPlan by_lines = in_two_shots(c, tokens, runs);
  // A block that has a second row makes both trips again.
  const bool lines_pay = two_shots_beat_scratch(c) && static_cast<int>(by_lines.blocks) >= tokens;
  return c.lines_serve && (lines_pay || direct.blocks == 0) ? by_lines : direct;
}

}  // namespace heddle::host
